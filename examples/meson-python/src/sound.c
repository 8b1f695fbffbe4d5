// Keys that English words of like sound share. Only the letters A to Z count.
#include <Python.h>

static int is_vowel(char letter) { return Py_ISALPHA(letter) && strchr("AEIOUY", Py_TOUPPER(letter)); }

static PyObject *soundex(PyObject *module, PyObject *word) {
  const char *text = PyUnicode_AsUTF8(word);
  if (!text) return NULL;
  char key[] = "0000", previous = 0;
  for (int size = 0; *text && size < 4; ++text) {
    if (!Py_ISALPHA(*text)) continue;
    char letter = Py_TOUPPER(*text), digit = "0123012-02245501262301-202"[letter - 'A'];
    if (size == 0)
      key[size++] = letter;
    else if (digit > '0' && digit != previous)
      key[size++] = digit;
    if (digit != '-') previous = digit;
  }
  return PyUnicode_FromString(key);
}

static PyObject *skeleton(PyObject *module, PyObject *word) {
  const char *text = PyUnicode_AsUTF8(word);
  if (!text) return NULL;
  char consonants[27] = "";
  for (int size = 0; *text; ++text)
    if (Py_ISALPHA(*text) && !is_vowel(*text) && !strchr(consonants, Py_TOUPPER(*text)))
      consonants[size++] = Py_TOUPPER(*text);
  return PyUnicode_FromString(consonants);
}

static PyObject *rhyme(PyObject *module, PyObject *word) {
  const char *text = PyUnicode_AsUTF8(word), *last = text;
  if (!text) return NULL;
  for (const char *at = text; *at; ++at)
    if (is_vowel(*at) && (at == text || !is_vowel(at[-1]))) last = at;
  return PyUnicode_FromString(last);
}

static PyMethodDef functions[] = {
    {"soundex", soundex, METH_O, "The word's Soundex code."},
    {"skeleton", skeleton, METH_O, "Its consonants, each once."},
    {"rhyme", rhyme, METH_O, "Its end, from the last run of vowels."},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_sound", NULL, 0, functions};

PyMODINIT_FUNC PyInit__sound(void) { return PyModuleDef_Init(&definition); }
