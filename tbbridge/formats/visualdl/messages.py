"""The messages in VisualDL 2.x logs. Fields that are not listed here are kept as they are."""

from __future__ import annotations

from tbbridge.formats.records.schema import build_messages

SCHEMA = {
    "Record": ["1 values Value repeated"],
    "Value": [
        "1 id int64",
        "2 tag string",
        "3 timestamp int64",
        "4 value float oneof one_value",
        "5 image Image oneof one_value",
        "6 audio Audio oneof one_value",
        "7 embeddings bytes oneof one_value",
        "8 histogram Histogram oneof one_value",
        "9 pr_curve PrCurve oneof one_value",
        "10 meta_data bytes oneof one_value",
        "11 roc_curve bytes oneof one_value",
        "12 text Text oneof one_value",
        "13 hparam HParams oneof one_value",
        "14 tag_value TagValue oneof one_value",
    ],
    "Image": ["4 encoded_image_string bytes"],
    "Audio": [
        "1 sample_rate float",
        "2 num_channels int64",
        "3 length_frames int64",
        "4 encoded_audio_string bytes",
        "5 content_type string",
    ],
    "Histogram": ["1 hist double repeated", "2 bin_edges double repeated"],
    "PrCurve": [
        "1 TP int64 repeated",
        "2 FP int64 repeated",
        "3 TN int64 repeated",
        "4 FN int64 repeated",
        "5 precision double repeated",
        "6 recall double repeated",
    ],
    "Text": ["1 encoded_text_string string"],
    "HParams": ["1 hparamInfos Setting repeated", "2 metricInfos Setting repeated", "3 name string"],
    "Setting": [
        "1 int_value int64 oneof type",
        "2 float_value double oneof type",
        "3 string_value string oneof type",
        "4 name string",
    ],
    "TagValue": ["1 tag string", "2 value float"],
}

Record = build_messages("tbbridge.visualdl", SCHEMA)["Record"]
