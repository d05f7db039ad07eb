/* What a scan collects: a row for each value of a block, and each distinct key of the run. It grows without the GIL. */

#include <stdlib.h>

#include "records_wire.h"

#define LONGEST_SAMPLE 512

/* These two are ROW of rows.py and ValueKey of formats/records/scanning.py. */
typedef struct {
    int64_t step;
    double wall_time, value;
    uint32_t size, value_at;
    int32_t record, key;
} Row;

typedef struct {
    Span tag, detail;
    int32_t field, dtype;
} Key;

typedef struct {
    Key key;           /* points into `copy` */
    uint8_t *copy;     /* of the tag, the detail and the sample */
    Span sample;       /* for a float32 scalar, the message of its first value; else empty */
    size_t value_at;   /* where the number is in the sample */
    int32_t successor; /* the key that followed last time */
} Entry;

typedef struct {
    const uint8_t *data;
    Row *rows;
    Entry *entries;
    int32_t *slots; /* open addressing; an entry's index plus one, or 0 */
    size_t row_count, row_room, entry_count, slot_count;
    int32_t latest;
    bool out_of_memory, is_busy;
} Table;

static void free_table(Table *table) {
    for (size_t i = 0; i < table->entry_count; i++) free(table->entries[i].copy);
    free(table->rows);
    free(table->entries);
    free(table->slots);
    free(table);
}

/* For a few dozen bytes, a call of memcmp costs more than the comparing. The last word may overlap the one before. */
ALWAYS_INLINE bool same_start(const uint8_t *a, const uint8_t *b, size_t size) {
    uint64_t difference = 0;
    if (size < 8) {
        while (size--) difference |= a[size] ^ b[size];
        return !difference;
    }
    for (size_t i = 0; i + 8 < size; i += 8) difference |= load64(a + i) ^ load64(b + i);
    return !(difference | (load64(a + size - 8) ^ load64(b + size - 8)));
}

ALWAYS_INLINE bool same_bytes(Span a, Span b) { return size_of(a) == size_of(b) && same_start(a.at, b.at, size_of(a)); }

ALWAYS_INLINE bool same_key(const Key *a, const Key *b) {
    return a->field == b->field && a->dtype == b->dtype && same_bytes(a->tag, b->tag) &&
           same_bytes(a->detail, b->detail);
}

/* The slot that holds `key`, or the free one where it belongs. */
static int32_t *slot_for(const Table *table, const Key *key) {
    uint32_t crc = crc_update((uint32_t)(key->field * 64 + key->dtype), key->tag.at, size_of(key->tag));
    size_t index = (size_t)(crc_update(crc, key->detail.at, size_of(key->detail)) * 0x9E3779B97F4A7C15u >> 32);
    for (;; index++) {
        int32_t *slot = &table->slots[index & (table->slot_count - 1)];
        if (!*slot || same_key(&table->entries[*slot - 1].key, key)) return slot;
    }
}

static bool grow_entries(Table *table) {
    size_t count = table->slot_count ? 4 * table->slot_count : 128;
    Entry *entries = realloc(table->entries, count / 2 * sizeof(Entry));
    if (!entries) return false;
    table->entries = entries;
    int32_t *slots = calloc(count, sizeof(int32_t));
    if (!slots) return false;
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    for (size_t i = 0; i < table->entry_count; i++) *slot_for(table, &entries[i].key) = (int32_t)i + 1;
    return true;
}

static inline Span copy_to(uint8_t **to, Span from) {
    memcpy(*to, from.at, size_of(from));
    *to += size_of(from);
    return (Span){*to - size_of(from), *to};
}

static bool add_entry(Table *table, const Key *key, Span message, uint32_t value_at) {
    if (!value_at || size_of(message) > LONGEST_SAMPLE) message.end = message.at;
    Entry entry = {.key = *key, .copy = malloc(size_of(key->tag) + size_of(key->detail) + size_of(message) + 1)};
    uint8_t *to = entry.copy;
    if (!to) return false;
    entry.key.tag = copy_to(&to, key->tag);
    entry.key.detail = copy_to(&to, key->detail);
    entry.sample = copy_to(&to, message);
    entry.value_at = size_of(message) ? (size_t)(table->data + value_at - message.at) : 0;
    table->entries[table->entry_count++] = entry;
    return true;
}

ALWAYS_INLINE bool append_row(Table *table, const Row *row) {
    if (table->row_count == table->row_room) {
        size_t room = 4 * table->row_room + 64;
        Row *rows = realloc(table->rows, room * sizeof(Row));
        if (!rows) return !(table->out_of_memory = true);
        table->rows = rows;
        table->row_room = room;
    }
    table->rows[table->row_count++] = *row;
    return true;
}

/* Logs repeat their tags in the same order. */
static inline int32_t expected_key(const Table *table) {
    int32_t successor = table->entries[table->latest].successor;
    return (size_t)successor < table->entry_count ? successor : 0;
}

/* Takes back the rows and keys of a record that turned out to be unusual. */
static void roll_back(Table *table, size_t row_count, size_t entry_count) {
    table->row_count = row_count;
    table->latest = 0;
    while (table->entry_count > entry_count) {
        Entry *entry = &table->entries[--table->entry_count];
        *slot_for(table, &entry->key) = 0;
        free(entry->copy);
    }
}

/* Makes `key`, which may be new, the latest. */
static bool look_up(Table *table, Key key, Span message, uint32_t value_at) {
    if (2 * table->entry_count >= table->slot_count && !grow_entries(table)) return !(table->out_of_memory = true);
    int32_t *slot = slot_for(table, &key);
    if (!*slot) {
        if (!add_entry(table, &key, message, value_at)) return !(table->out_of_memory = true);
        *slot = (int32_t)table->entry_count;
    }
    table->entries[table->latest].successor = *slot - 1;
    table->latest = *slot - 1;
    return true;
}

/* Appends the row of the value in `message`. */
ALWAYS_INLINE bool add_row(Table *table, Row *row, const Key *key, Span message) {
    if (table->entry_count && same_key(&table->entries[expected_key(table)].key, key)) {
        table->latest = expected_key(table);
    } else if (!look_up(table, *key, message, row->value_at)) {
        return false;
    }
    row->key = table->latest;
    return append_row(table, row);
}

static inline void take_float(const Table *table, Row *row, const uint8_t *at) {
    row->value = load_float(at);
    row->value_at = (uint32_t)(at - table->data);
}

/* A message that equals the expected key's sample, but for the four bytes of the number, need not be parsed. */
ALWAYS_INLINE bool take_as_expected(Table *table, Span message, Row *row) {
    if (!table->entry_count) return false;
    int32_t expected = expected_key(table);
    const Entry *entry = &table->entries[expected];
    size_t size = size_of(entry->sample), after = entry->value_at + 4;
    if (!size || size != size_of(message) || !same_start(message.at, entry->sample.at, entry->value_at)) return false;
    if (!same_start(message.at + after, entry->sample.at + after, size - after)) return false;
    take_float(table, row, message.at + entry->value_at);
    row->key = table->latest = expected;
    return true;
}
