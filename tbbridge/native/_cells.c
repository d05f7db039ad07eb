/* Cuts plain rows into cells, and puts each column's cells together. _cells.pyi documents the function.

   Its twin is Arrow's CSV reader, in formats/tables/parse/cutting.py, which also knows quotes and empty lines. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "words.h"

#define STRETCH 64 /* bytes, so that a word has a bit for each. Compilers vectorise the loops over one. */
#define SHORT_CELL 16

typedef struct {
    const uint8_t *bytes; /* the last is a line feed */
    size_t size, rows, width;
    uint8_t delimiter;
} Block;

/* The delimiters, quotes and line ends of the stretch before `end` that have not been visited. */
typedef struct {
    size_t end;
    uint64_t bits;
} Stops;

/* The stretch from `start` on. The last is filled up with zeros in `spare`. */
static inline const uint8_t *stretch_at(Block block, size_t start, uint8_t spare[STRETCH]) {
    if (block.size - start >= STRETCH) return block.bytes + start;
    return memcpy(memset(spare, 0, STRETCH), block.bytes + start, block.size - start);
}

static size_t count_lines(Block block) {
    size_t count = 0;
    for (size_t start = 0; start < block.size; start += STRETCH) {
        uint8_t spare[STRETCH], few = 0;
        const uint8_t *bytes = stretch_at(block, start, spare);
        for (int i = 0; i < STRETCH; i++) few += bytes[i] == '\n';
        count += few;
    }
    return count;
}

static inline uint64_t stops_from(Block block, size_t start) {
    uint8_t spare[STRETCH], flags[STRETCH];
    const uint8_t *bytes = stretch_at(block, start, spare);
    for (int i = 0; i < STRETCH; i++) /* a sum, since GCC does not vectorise these with `|` */
        flags[i] = (bytes[i] == block.delimiter) + (bytes[i] == '"') + (bytes[i] == '\n') + (bytes[i] == '\r');
    uint64_t bits = 0; /* the product has eight flags as the bits of its top byte */
    for (int i = 0; i < STRETCH; i += 8) bits |= load64(flags + i) * 0x0102040810204080u >> 56 << i;
    return bits;
}

static inline size_t next_stop(Block block, Stops *stops) {
    for (; !stops->bits; stops->end += STRETCH) stops->bits = stops_from(block, stops->end);
    size_t stop = stops->end - STRETCH + lowest_bit(stops->bits);
    stops->bits &= stops->bits - 1;
    return stop;
}

/* Fills in where each cell starts, column after column. False if a row is not plain. */
static bool find_offsets(Block block, int64_t *offsets) {
    Stops stops = {0, 0};
    for (size_t row = 0, start = 0; row < block.rows; row++) {
        for (size_t column = 0; column < block.width; column++) {
            size_t stop = next_stop(block, &stops);
            offsets[column * block.rows + row + 1] = (int64_t)(stop - start);
            bool is_last = column + 1 == block.width;
            if (is_last && block.bytes[stop] == '\r' && block.bytes[stop + 1] == '\n') stop = next_stop(block, &stops);
            if (block.bytes[stop] != (is_last ? '\n' : block.delimiter)) return false;
            start = stop + 1;
        }
    }
    offsets[0] = 0;
    for (size_t cell = 0; cell < block.rows * block.width; cell++) offsets[cell + 1] += offsets[cell];
    return true;
}

static void copy_cells(Block block, const int64_t *offsets, char *letters) {
    const uint8_t *at = block.bytes;
    for (size_t row = 0; row < block.rows; row++) {
        for (size_t column = 0; column < block.width; column++) {
            const int64_t *own = offsets + column * block.rows;
            size_t size = (size_t)(own[row + 1] - own[row]);
            /* A copy of fixed size is far faster, and the column's next cells overwrite its excess. */
            bool may_exceed = size <= SHORT_CELL && own[block.rows] - own[row] >= SHORT_CELL;
            if (may_exceed) memcpy(letters + own[row], at, SHORT_CELL);
            else memcpy(letters + own[row], at, size);
            at += size + 1;
        }
        at += at[-1] == '\r';
    }
}

static PyObject *cut_cells(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const uint8_t *data;
    Py_ssize_t size, width;
    char delimiter;
    if (!PyArg_ParseTuple(arguments, "y#cn", &data, &size, &delimiter, &width)) return NULL;
    if (width < 2 || !size || data[size - 1] != '\n' || strchr("\"\r\n", delimiter)) Py_RETURN_NONE;
    Block block = {data, (size_t)size, 0, (size_t)width, (uint8_t)delimiter};
    bool is_plain;
    Py_BEGIN_ALLOW_THREADS
    block.rows = count_lines(block);
    Py_END_ALLOW_THREADS
    if (block.rows > (size_t)(size / width) || size > PY_SSIZE_T_MAX / 16) Py_RETURN_NONE;
    PyObject *offsets = PyBytes_FromStringAndSize(NULL, 8 * ((Py_ssize_t)block.rows * width + 1));
    PyObject *letters = offsets ? PyBytes_FromStringAndSize(NULL, size) : NULL, *result = NULL;
    if (letters) {
        int64_t *starts = (int64_t *)PyBytes_AsString(offsets);
        char *to = PyBytes_AsString(letters);
        Py_BEGIN_ALLOW_THREADS
        if ((is_plain = find_offsets(block, starts))) {
            copy_cells(block, starts, to);
            int64_t used = starts[block.rows * block.width];
            memset(to + used, 0, (size_t)(size - used));
        }
        Py_END_ALLOW_THREADS
        result = is_plain ? PyTuple_Pack(2, offsets, letters) : Py_NewRef(Py_None);
    }
    Py_XDECREF(offsets);
    Py_XDECREF(letters);
    return result;
}

static PyMethodDef methods[] = {{"cut_cells", cut_cells, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_cells", .m_methods = methods};

PyMODINIT_FUNC PyInit__cells(void) { return PyModule_Create(&module); }
