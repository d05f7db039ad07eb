"""The messages in event files. Fields that are not listed here are kept as they are."""

from __future__ import annotations

from tbbridge.formats.records.schema import build_messages

SCHEMA = {
    "Event": [
        "1 wall_time double",
        "2 step int64",
        "3 file_version string oneof what",
        "4 graph_def bytes oneof what",
        "5 summary Summary oneof what",
        "6 log_message LogMessage oneof what",
        "7 session_log SessionLog oneof what",
        "8 tagged_run_metadata TaggedRunMetadata oneof what",
        "9 meta_graph_def bytes oneof what",
        "10 source_metadata SourceMetadata",
    ],
    "SourceMetadata": ["1 writer string"],
    "LogMessage": ["1 level int32", "2 message string"],
    "SessionLog": ["1 status int32", "2 checkpoint_path string", "3 msg string"],
    "TaggedRunMetadata": ["1 tag string", "2 run_metadata bytes"],
    "Summary": ["1 value Value repeated"],
    "Value": [
        "1 tag string",
        "7 node_name string",
        "9 metadata SummaryMetadata",
        "2 simple_value float oneof value",
        "3 obsolete_old_style_histogram bytes oneof value",
        "4 image Image oneof value",
        "5 histo Histogram oneof value",
        "6 audio Audio oneof value",
        "8 tensor Tensor oneof value",
    ],
    "SummaryMetadata": [
        "1 plugin_data PluginData",
        "2 display_name string",
        "3 summary_description string",
        "4 data_class int32",
    ],
    "PluginData": ["1 plugin_name string", "2 content bytes"],
    "Image": ["1 height int32", "2 width int32", "3 colorspace int32", "4 encoded_image_string bytes"],
    "Audio": [
        "1 sample_rate float",
        "2 num_channels int64",
        "3 length_frames int64",
        "4 encoded_audio_string bytes",
        "5 content_type string",
    ],
    "Histogram": [
        "1 min double",
        "2 max double",
        "3 num double",
        "4 sum double",
        "5 sum_squares double",
        "6 bucket_limit double repeated",
        "7 bucket double repeated",
    ],
    "Tensor": [
        "1 dtype int32",
        "2 tensor_shape TensorShape",
        "3 version_number int32",
        "4 tensor_content bytes",
        "5 float_val float repeated",
        "6 double_val double repeated",
        "7 int_val int32 repeated",
        "8 string_val bytes repeated",
        "9 scomplex_val float repeated",
        "10 int64_val int64 repeated",
        "11 bool_val bool repeated",
        "12 dcomplex_val double repeated",
        "13 half_val int32 repeated",
        "16 uint32_val uint32 repeated",
        "17 uint64_val uint64 repeated",
    ],
    "TensorShape": ["2 dim Dimension repeated", "3 unknown_rank bool"],
    "Dimension": ["1 size int64", "2 name string"],
    # The content of the hparams plug-in's metadata.
    "HParamsData": [
        "1 version int32",
        "2 experiment Experiment oneof data",
        "3 session_start_info SessionStart oneof data",
        "4 session_end_info bytes oneof data",
    ],
    "Experiment": ["5 metric_infos MetricInfo repeated"],
    "MetricInfo": ["1 name MetricName", "3 display_name string"],
    "MetricName": ["1 group string", "2 tag string"],
    "SessionStart": ["1 hparams Setting repeated", "4 group_name string", "5 start_time_secs double"],
    "Setting": ["1 key string", "2 value SettingValue"],
    "SettingValue": [
        "1 null_value int32 oneof kind",
        "2 number_value double oneof kind",
        "3 string_value string oneof kind",
        "4 bool_value bool oneof kind",
        "5 struct_value SettingGroup oneof kind",
        "6 list_value SettingList oneof kind",
    ],
    "SettingGroup": ["1 fields Setting repeated"],
    "SettingList": ["1 values SettingValue repeated"],
}

_MESSAGES = build_messages("tbbridge.tfevents", SCHEMA)
Event = _MESSAGES["Event"]
Histogram = _MESSAGES["Histogram"]
HParamsData = _MESSAGES["HParamsData"]
