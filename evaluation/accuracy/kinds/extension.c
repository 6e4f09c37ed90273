/* DOSE more steps of a random-number generator. The twin takes the same steps in two halves. */
#include <Python.h>

static unsigned long long state = 1;

static __attribute__((noinline)) void advance(long steps) {
    while (steps--) state = (state ^ state >> 29) * 6364136223846793005ULL + 1;
}

static PyObject *work(PyObject *module, PyObject *unused) {
    advance(200000); /* before */
    advance(200000), advance(DOSE); /* after */
    advance(100000), advance(100000); /* twin */
    return PyLong_FromUnsignedLongLong(state);
}

static PyMethodDef methods[] = {{"work", work, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "MODULE", NULL, -1, methods};

PyMODINIT_FUNC PyInit_MODULE(void) { return PyModule_Create(&definition); }
