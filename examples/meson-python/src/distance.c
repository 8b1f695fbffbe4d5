// Distances between two strings.
#include <Python.h>

static PyObject *levenshtein(PyObject *module, PyObject *arguments) {
  PyObject *a, *b;
  if (!PyArg_ParseTuple(arguments, "UU", &a, &b)) return NULL;
  Py_ssize_t width = PyUnicode_GET_LENGTH(b), *row = PyMem_New(Py_ssize_t, width + 1);
  if (!row) return PyErr_NoMemory();
  for (Py_ssize_t j = 0; j <= width; ++j) row[j] = j;
  for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(a); ++i) {
    Py_ssize_t diagonal = row[0]++;
    for (Py_ssize_t j = 0; j < width; ++j) {
      Py_ssize_t replace = diagonal + (PyUnicode_READ_CHAR(a, i) != PyUnicode_READ_CHAR(b, j));
      diagonal = row[j + 1];
      row[j + 1] = Py_MIN(replace, Py_MIN(row[j], diagonal) + 1);
    }
  }
  PyObject *result = PyLong_FromSsize_t(row[width]);
  PyMem_Free(row);
  return result;
}

static PyObject *hamming(PyObject *module, PyObject *arguments) {
  PyObject *a, *b;
  if (!PyArg_ParseTuple(arguments, "UU", &a, &b)) return NULL;
  if (PyUnicode_GET_LENGTH(a) != PyUnicode_GET_LENGTH(b))
    return PyErr_Format(PyExc_ValueError, "%R and %R differ in length", a, b);
  Py_ssize_t count = 0;
  for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(a); ++i)
    count += PyUnicode_READ_CHAR(a, i) != PyUnicode_READ_CHAR(b, i);
  return PyLong_FromSsize_t(count);
}

static PyObject *common_prefix(PyObject *module, PyObject *arguments) {
  PyObject *a, *b;
  if (!PyArg_ParseTuple(arguments, "UU", &a, &b)) return NULL;
  Py_ssize_t i = 0, limit = Py_MIN(PyUnicode_GET_LENGTH(a), PyUnicode_GET_LENGTH(b));
  while (i < limit && PyUnicode_READ_CHAR(a, i) == PyUnicode_READ_CHAR(b, i)) ++i;
  return PyLong_FromSsize_t(i);
}

static PyMethodDef functions[] = {
    {"levenshtein", levenshtein, METH_VARARGS, "The fewest edits that turn one into the other."},
    {"hamming", hamming, METH_VARARGS, "The number of places in which they differ."},
    {"common_prefix", common_prefix, METH_VARARGS, "The length of the start that they share."},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_distance", NULL, 0, functions};

PyMODINIT_FUNC PyInit__distance(void) { return PyModuleDef_Init(&definition); }
