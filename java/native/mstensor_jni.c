/*
 * Starts Python inside a running JVM: the native half of com.mindspore.internal.EmbeddedPython.
 *
 * Python's functions come from its stable ABI and are looked up at run time, so one build serves
 * every Python version and needs no Python headers.
 */
#ifdef _WIN32
#include <windows.h>
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#endif
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Makes jni.h declare the JNI_*JavaVM* functions as exports. They are defined at the end of this file. */
#define _JNI_IMPLEMENTATION_
#include <jni.h>
#include <jvmti.h>

#define PYTHON_FUNCTIONS(X)                                  \
    X(void, Py_SetProgramName, (const wchar_t *))            \
    X(void, Py_InitializeEx, (int))                          \
    X(int, PyRun_SimpleString, (const char *))               \
    X(void *, PySys_GetObject, (const char *))               \
    X(const char *, PyBytes_AsString, (void *))              \
    X(void *, PyEval_SaveThread, (void))                     \
    X(void, PyEval_RestoreThread, (void *))                  \
    X(int, PyGILState_Ensure, (void))                        \
    X(void *, PyGILState_GetThisThreadState, (void))         \
    X(void, PyThreadState_Clear, (void *))                   \
    X(void, PyThreadState_DeleteCurrent, (void))

#define DECLARE(result, name, parameters) static result(*name) parameters;
PYTHON_FUNCTIONS(DECLARE)

static const char BOOT_SCRIPT[] =
    "import sys\n"
    "try:\n"
    "    import mstensor.java._embedded\n"
    "    mstensor.java._embedded.start()\n"
    "except BaseException:\n"
    "    import traceback\n"
    "    sys._mstensor_failure = traceback.format_exc().encode(errors='replace')\n";

static JavaVM *vm;
static jvmtiEnv *jvmti;

static void drop_thread_state(void *state) {
    PyEval_RestoreThread(state);
    PyThreadState_Clear(state);
    PyThreadState_DeleteCurrent();
}

#ifdef _WIN32
static DWORD thread_slot;
static void WINAPI on_thread_end(void *state) { drop_thread_state(state); }
static void create_thread_slot(void) { thread_slot = FlsAlloc(on_thread_end); }
static void drop_at_thread_end(void *state) { FlsSetValue(thread_slot, state); }
static int python_is_loaded(void) { return GetModuleHandleW(L"python3.dll") != NULL; }
static void *open_library(const void *path) { return LoadLibraryExW(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH); }
static void *find_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }
static const char *library_error(void) { return "Windows could not load Python's library"; }
#else
static pthread_key_t thread_slot;
static void create_thread_slot(void) { pthread_key_create(&thread_slot, drop_thread_state); }
static void drop_at_thread_end(void *state) { pthread_setspecific(thread_slot, state); }
static int python_is_loaded(void) { return dlsym(RTLD_DEFAULT, "Py_InitializeEx") != NULL; }
/* Extension modules expect to find Python's symbols in the global namespace. */
static void *open_library(const void *path) { return dlopen(path, RTLD_NOW | RTLD_GLOBAL); }
static void *find_symbol(void *library, const char *name) { return dlsym(library, name); }
static const char *library_error(void) { return dlerror(); }
#endif

static void fail(JNIEnv *env, const char *message) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/io/IOException"), message);
}

/* Java has already encoded and terminated the text. The copy is never freed: Python keeps pointing at it. */
static void *copy_text(JNIEnv *env, jbyteArray text) {
    jsize length = (*env)->GetArrayLength(env, text);
    jbyte *copy = malloc((size_t)length);
    (*env)->GetByteArrayRegion(env, text, 0, length, copy);
    return copy;
}

/* Python's main thread. It has no Java frames, so JPype finds its classes through the system class loader. */
static void JNICALL run_python(jvmtiEnv *tool, JNIEnv *env, void *executable) {
    /* Slots are destroyed in order of creation, and Python's own must still be set when ours is. */
    create_thread_slot();
    Py_SetProgramName(executable);
    Py_InitializeEx(0); /* Signals stay with the JVM. */
    PyRun_SimpleString(BOOT_SCRIPT);
    void *failure = PySys_GetObject("_mstensor_failure");
    const char *text = failure ? PyBytes_AsString(failure) : "";
    jsize length = (jsize)strlen(text);
    jbyteArray report = (*env)->NewByteArray(env, length);
    (*env)->SetByteArrayRegion(env, report, 0, length, (const jbyte *)text);
    PyEval_SaveThread();

    jthread thread;
    (*tool)->GetCurrentThread(tool, &thread);
    jmethodID finish = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, thread), "reportAndPark", "([B)V");
    (*env)->CallVoidMethod(env, thread, finish, report);
}

JNIEXPORT jboolean JNICALL Java_com_mindspore_internal_EmbeddedPython_isPythonLoaded(JNIEnv *env, jclass type) {
    return python_is_loaded() ? JNI_TRUE : JNI_FALSE;
}

JNIEXPORT void JNICALL Java_com_mindspore_internal_EmbeddedPython_launch(
    JNIEnv *env, jobject thread, jbyteArray libpython, jbyteArray executable, jbyteArray jpype_jar) {
    (*env)->GetJavaVM(env, &vm);
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        fail(env, "this JVM has no JVMTI");
        return;
    }
    if ((*jvmti)->AddToSystemClassLoaderSearch(jvmti, copy_text(env, jpype_jar)) != JVMTI_ERROR_NONE) {
        fail(env, "the system class loader did not accept org.jpype.jar");
        return;
    }
    void *library = open_library(copy_text(env, libpython));
    if (!library) {
        fail(env, library_error());
        return;
    }
#define RESOLVE(result, name, parameters)                          \
    if (!(name = (result(*) parameters)find_symbol(library, #name))) { \
        fail(env, "Python's library has no " #name);               \
        return;                                                    \
    }
    PYTHON_FUNCTIONS(RESOLVE)

    /* Without this, an embedded Python takes paths to be ASCII in the C locale. Later versions default to it. */
    int *utf8_mode = find_symbol(library, "Py_UTF8Mode");
    if (utf8_mode) {
        *utf8_mode = 1;
    }
    if ((*jvmti)->RunAgentThread(jvmti, thread, run_python, copy_text(env, executable), JVMTI_THREAD_NORM_PRIORITY)) {
        fail(env, "the JVM could not start a thread");
    }
}

/* Python would otherwise build and drop a thread state on every call, which costs ten times the call itself. */
JNIEXPORT void JNICALL Java_com_mindspore_internal_EmbeddedPython_keepThreadState(JNIEnv *env, jclass type) {
    if (!PyGILState_GetThisThreadState()) {
        PyGILState_Ensure();
        drop_at_thread_end(PyEval_SaveThread());
    }
}

/* JNI, unlike reflection, may read this field without --add-opens. */
JNIEXPORT jobject JNICALL Java_com_mindspore_internal_EmbeddedPython_shutdownHooks(JNIEnv *env, jclass type) {
    jclass owner = (*env)->FindClass(env, "java/lang/ApplicationShutdownHooks");
    jfieldID hooks = owner ? (*env)->GetStaticFieldID(env, owner, "hooks", "Ljava/util/IdentityHashMap;") : NULL;
    return hooks ? (*env)->GetStaticObjectField(env, owner, hooks) : NULL;
}

/* JPype only starts JVMs. It is given this library as the JVM's, and so "starts" the one that is running. */
JNIEXPORT jint JNICALL JNI_CreateJavaVM(JavaVM **created, void **env, void *arguments) {
    *created = vm;
    return (*vm)->GetEnv(vm, env, JNI_VERSION_1_8);
}

JNIEXPORT jint JNICALL JNI_GetCreatedJavaVMs(JavaVM **created, jsize capacity, jsize *count) {
    if (capacity > 0) {
        *created = vm;
    }
    *count = 1;
    return JNI_OK;
}

JNIEXPORT jint JNICALL JNI_GetDefaultJavaVMInitArgs(void *arguments) {
    return JNI_OK;
}
