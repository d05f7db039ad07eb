"""What text logs and tables share: encodings, words, numbers, dates, step arithmetic and options."""
