"""The local stores of experiment trackers. Each module holds one format; `rows` gathers their values into runs."""
