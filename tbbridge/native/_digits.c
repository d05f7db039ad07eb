/* Rows of numbers as text, in the shortest digits that read back the same. _digits.pyi documents the function.

   It handles the sizes that logs hold, in exact 128-bit arithmetic, and leaves the others to its twin, which is
   formats/tables/write/printing.py. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "wide.h"

#define MOST_COLUMNS 8
#define LONGEST_CELL 32
/* The largest powers of five that leave room for a float32's and a float64's significand in a Wide. */
#define FLOAT32_POWERS 42
#define FLOAT64_POWERS 30

static Wide powers_of_five[FLOAT32_POWERS + 1];

static char *put_text(char *to, const char *text, size_t size) { return (char *)memcpy(to, text, size) + size; }

/* Writes backwards from `end`, and returns where the digits start. */
static char *digits_before(char *end, uint64_t number) {
    do *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

static char *put_integer(char *to, int64_t number) {
    char room[20], *start = digits_before(room + 20, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
    if (number < 0) *to++ = '-';
    return put_text(to, start, (size_t)(room + 20 - start));
}

/* digits * 10^exponent, which is below 1e10. Under 1e-6 it gets an exponent. */
static char *put_decimal(char *to, uint64_t digits, int exponent) {
    char room[20], *start = digits_before(room + 20, digits);
    int count = (int)(room + 20 - start), before_point = count + exponent;
    if (exponent >= 0) return put_text(put_text(to, start, (size_t)count), "000000000", (size_t)exponent);
    if (before_point <= 0 && before_point > -6)
        return put_text(put_text(to, "0.00000", (size_t)(2 - before_point)), start, (size_t)count);
    int whole = before_point > 0 ? before_point : 1;
    to = put_text(to, start, (size_t)whole);
    if (count > whole) to = put_text(put_text(to, ".", 1), start + whole, (size_t)(count - whole));
    return before_point > 0 ? to : put_integer(put_text(to, "e", 1), before_point - 1);
}

/* The number (fraction + 2^bits) * 2^exponent, or NULL if it is too small. */
static char *put_shortest(char *to, uint64_t fraction, int bits, int exponent, int most_powers) {
    /* Counted in quarters of the last bit, and scaled by 10^power so that a quarter is more than 1. */
    int power = ((2 - exponent) * 78913 >> 18) + 1, shift = 2 - exponent - power;
    if (power > most_powers) return NULL;
    Wide quarter = powers_of_five[power], half = plus(quarter, quarter);
    Wide exact = times(quarter, 4 * (fraction + ((uint64_t)1 << bits)));
    /* What lies between the midpoints to its neighbours reads back as this number; the midpoints do if it is even. */
    bool is_odd = fraction & 1;
    uint64_t lowest = shifted_down(minus(minus(exact, fraction ? half : quarter), widened(!is_odd)), shift) + 1;
    uint64_t highest = shifted_down(minus(plus(exact, half), widened(is_odd)), shift);
    uint64_t digits = shifted_down(exact, shift), scale = 1;
    for (; (lowest + 9) / 10 <= highest / 10; power--, scale *= 10) {
        lowest = (lowest + 9) / 10;
        highest /= 10;
        digits /= 10;
    }
    Wide unit = shifted_up(scale, shift), rest = minus(exact, times(unit, digits));
    digits += exceeds(plus(plus(rest, rest), widened(digits & 1)), unit);
    return put_decimal(to, digits < lowest ? lowest : digits > highest ? highest : digits, -power);
}

static char *put_float64(char *to, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    if (isnan(number)) return put_text(to, "nan", 3);
    if (number == 0) return bits ? put_text(to, "-0.0", 4) : put_text(to, "0", 1);
    if (number < 0) *to++ = '-';
    if (isinf(number)) return put_text(to, "inf", 3);
    if (fabs(number) >= 1e10) return NULL;
    return put_shortest(to, bits << 12 >> 12, 52, (int)(bits >> 52 & 0x7FF) - 1075, FLOAT64_POWERS);
}

static char *put_float32(char *to, float number) {
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    /* Large counts go in full, and so does the one number whose short form misleads a reader of float64. */
    if (!(fabsf(number) <= 16777216) || number == 0 || bits << 1 == 0x15AE43FDu << 1) return put_float64(to, number);
    if (number < 0) *to++ = '-';
    return put_shortest(to, bits << 9 >> 9, 23, (int)(bits >> 23 & 0xFF) - 150, FLOAT32_POWERS);
}

static char *put_cell(char *to, char kind, const char *column, size_t row) {
    union {
        int64_t integer;
        double wide;
        float narrow;
    } cell;
    if (kind == 'f') {
        memcpy(&cell, column + 4 * row, 4);
        return put_float32(to, cell.narrow);
    }
    memcpy(&cell, column + 8 * row, 8);
    if (kind == 'q') return put_integer(to, cell.integer);
    return kind == 't' && isnan(cell.wide) ? to : put_float64(to, cell.wide);
}

static PyObject *print_rows(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *prefix, *kinds, *columns[MOST_COLUMNS];
    Py_ssize_t prefix_size, width, rows;
    PyObject *tuple;
    char separator;
    if (!PyArg_ParseTuple(arguments, "y#s#O!nc", &prefix, &prefix_size, &kinds, &width, &PyTuple_Type, &tuple, &rows,
                          &separator))
        return NULL;
    if (width < 1 || width > MOST_COLUMNS || width != PyTuple_Size(tuple) || rows < 0)
        return PyErr_Format(PyExc_ValueError, "each of 1 to %d columns needs a kind", MOST_COLUMNS);
    for (Py_ssize_t i = 0; i < width; i++) {
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&columns[i], &size) < 0) return NULL;
        if (size / (kinds[i] == 'f' ? 4 : 8) != rows) return PyErr_Format(PyExc_ValueError, "a column has another length");
    }
    size_t longest_row = (size_t)prefix_size + (size_t)width * LONGEST_CELL;
    char *text = (size_t)rows < PY_SSIZE_T_MAX / longest_row ? malloc((size_t)rows * longest_row + 1) : NULL, *to = text;
    if (!text) return PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    for (size_t row = 0; to && row < (size_t)rows; row++) {
        to = put_text(to, prefix, (size_t)prefix_size);
        for (Py_ssize_t i = 0; i < width && (to = put_cell(to, kinds[i], columns[i], row)); i++)
            *to++ = i + 1 < width ? separator : '\n';
    }
    Py_END_ALLOW_THREADS
    PyObject *result = to ? PyBytes_FromStringAndSize(text, to - text) : Py_NewRef(Py_None);
    free(text);
    return result;
}

static PyMethodDef methods[] = {{"print_rows", print_rows, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_digits", .m_methods = methods};

PyMODINIT_FUNC PyInit__digits(void) {
    powers_of_five[0] = widened(1);
    for (int power = 1; power <= FLOAT32_POWERS; power++) powers_of_five[power] = times(powers_of_five[power - 1], 5);
    return PyModule_Create(&module);
}
