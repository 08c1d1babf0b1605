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
    X(void, PyGILState_Release, (int))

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

#ifdef _WIN32
#define THREAD_LOCAL __declspec(thread)
static void *loaded_python(void) { return GetModuleHandleW(L"python3.dll"); }
static void *open_library(const void *path) { return LoadLibraryExW(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH); }
static void *find_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }
static const char *library_error(void) { return "Windows could not load Python's library"; }
#else
#define THREAD_LOCAL _Thread_local
static void *loaded_python(void) { return dlsym(RTLD_DEFAULT, "Py_InitializeEx") ? dlopen(NULL, RTLD_NOW) : NULL; }
/* Extension modules expect to find Python's symbols in the global namespace. */
static void *open_library(const void *path) { return dlopen(path, RTLD_NOW | RTLD_GLOBAL); }
static void *find_symbol(void *library, const char *name) { return dlsym(library, name); }
static const char *library_error(void) { return dlerror(); }
#endif

static THREAD_LOCAL void *kept_state;

static int fail(JNIEnv *env, const char *message) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/io/IOException"), message);
    return 0;
}

static void JNICALL drop_thread_state(jvmtiEnv *tool, JNIEnv *env, jthread thread) {
    enum { PyGILState_UNLOCKED = 1 };
    if (kept_state) {
        PyEval_RestoreThread(kept_state);
        kept_state = NULL;
        PyGILState_Release(PyGILState_UNLOCKED);
    }
}

/* Finds both runtimes' functions. On failure it returns 0, with an exception pending. */
static int bind_runtimes(JNIEnv *env, void *python) {
#define RESOLVE(result, name, parameters)                             \
    if (!(name = (result(*) parameters)find_symbol(python, #name))) { \
        return fail(env, "Python's library has no " #name);           \
    }
    PYTHON_FUNCTIONS(RESOLVE)

    jvmtiEventCallbacks callbacks = {.ThreadEnd = drop_thread_state};
    if ((*env)->GetJavaVM(env, &vm) || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2)
        || (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks)
        || (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_END, NULL)) {
        return fail(env, "this JVM has no JVMTI");
    }
    return 1;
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
    return loaded_python() ? JNI_TRUE : JNI_FALSE;
}

JNIEXPORT void JNICALL Java_com_mindspore_internal_EmbeddedPython_bindLoadedPython(JNIEnv *env, jclass type) {
    bind_runtimes(env, loaded_python());
}

JNIEXPORT void JNICALL Java_com_mindspore_internal_EmbeddedPython_launch(
    JNIEnv *env, jobject thread, jbyteArray libpython, jbyteArray executable, jbyteArray jpype_jar) {
    void *library = open_library(copy_text(env, libpython));
    if (!(library ? bind_runtimes(env, library) : fail(env, library_error()))) {
        return;
    }
    if ((*jvmti)->AddToSystemClassLoaderSearch(jvmti, copy_text(env, jpype_jar)) != JVMTI_ERROR_NONE) {
        fail(env, "the system class loader did not accept org.jpype.jar");
        return;
    }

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
        kept_state = PyEval_SaveThread();
    }
}

/*
 * JPype adds a shutdown hook that interrupts the host's threads and then refuses calls. So, while JPype starts, the
 * JVM's table of hooks is locked and a spare one stands in for it. That works during shutdown too, when adding a hook
 * would fail. JNI, unlike reflection, may do this without --add-opens. Hiding gives 0 if there is no such table.
 */
static struct {
    JNIEnv *env;
    jclass owner;
    jfieldID field;
    jobject table;
} hooks;

JNIEXPORT int mstensor_hide_hooks(void) {
    (*vm)->GetEnv(vm, (void **)&hooks.env, JNI_VERSION_1_8);
    JNIEnv *env = hooks.env;
    jclass owner = hooks.owner = (*env)->FindClass(env, "java/lang/ApplicationShutdownHooks");
    hooks.field = owner ? (*env)->GetStaticFieldID(env, owner, "hooks", "Ljava/util/IdentityHashMap;") : NULL;
    jclass map = hooks.field ? (*env)->FindClass(env, "java/util/IdentityHashMap") : NULL;
    jobject spare = map ? (*env)->NewObject(env, map, (*env)->GetMethodID(env, map, "<init>", "()V")) : NULL;
    if (!spare) {
        (*env)->ExceptionClear(env);
        return 0;
    }
    (*env)->MonitorEnter(env, owner);
    hooks.table = (*env)->GetStaticObjectField(env, owner, hooks.field);
    (*env)->SetStaticObjectField(env, owner, hooks.field, spare);
    return 1;
}

JNIEXPORT void mstensor_restore_hooks(void) {
    JNIEnv *env = hooks.env;
    (*env)->SetStaticObjectField(env, hooks.owner, hooks.field, hooks.table);
    (*env)->MonitorExit(env, hooks.owner);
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
