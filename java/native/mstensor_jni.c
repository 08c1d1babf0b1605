/*
 * Starts Python inside a running JVM: the native half of EmbeddedPython.java and core/Interpreter.java.
 *
 * Python's functions are looked up at run time, so one build serves every Python version and needs no Python headers.
 */
#ifdef _WIN32
#include <windows.h>
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#endif
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Makes jni.h declare the JNI_*JavaVM* functions as exports. They are defined at the end of this file. */
#define _JNI_IMPLEMENTATION_
#include <jni.h>
#include <jvmti.h>

/*
 * Py_InitializeEx ends the process when it fails, so Python is started from a configuration, which returns a status.
 * These are the leading members of CPython's structures, unchanged since 3.8, with room for the rest.
 */
typedef struct {
    int type;
    const char *function, *message;
    int exit_code;
} PyStatus;

typedef struct {
    int kind, parse_argv, isolated, use_environment, configure_locale, coerce_c_locale, coerce_c_locale_warn;
#ifdef _WIN32
    int legacy_windows_fs_encoding;
#endif
    int utf8_mode;
    void *rest[64];
} PyPreConfig;

typedef struct {
    int kind, isolated, use_environment, dev_mode, install_signal_handlers;
    void *rest[1024];
} PyConfig;

#define PYTHON_FUNCTIONS(X)                                  \
    X(void, Py_SetProgramName, (const wchar_t *))            \
    X(void, PyPreConfig_InitPythonConfig, (PyPreConfig *))   \
    X(PyStatus, Py_PreInitialize, (const PyPreConfig *))     \
    X(void, PyConfig_InitPythonConfig, (PyConfig *))         \
    X(PyStatus, Py_InitializeFromConfig, (const PyConfig *)) \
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

/* Other compilers for Windows ignore __declspec(thread). */
#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

#ifdef _WIN32
static int is_python_loaded(void) { return GetModuleHandleW(L"python3.dll") != NULL; }
static void *open_library(const void *path) { return LoadLibraryExW(path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH); }
static void *find_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }
static const char *library_error(void) { return "Windows could not load Python's library"; }
static void stay_loaded(void) {
    HMODULE self;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, (LPCWSTR)&vm, &self);
}
#else
static int is_python_loaded(void) { return dlsym(RTLD_DEFAULT, "Py_InitializeEx") != NULL; }
/* Extension modules expect to find Python's symbols in the global namespace. */
static void *open_library(const void *path) { return dlopen(path, RTLD_NOW | RTLD_GLOBAL); }
static void *find_symbol(void *library, const char *name) { return dlsym(library, name); }
static const char *library_error(void) { return dlerror(); }
static void stay_loaded(void) {
    Dl_info self;
    if (dladdr(&vm, &self)) {
        dlopen(self.dli_fname, RTLD_NOW);
    }
}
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

/* The JVM unloads a library with the class loader that loaded it, but Python and ending threads still call this one. */
JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *running, void *reserved) {
    vm = running;
    stay_loaded();
    return JNI_VERSION_1_8;
}

/* Finds both runtimes' functions. On failure it returns 0, with an exception pending. */
static int bind_runtimes(JNIEnv *env, void *python) {
#define RESOLVE(result, name, parameters)                             \
    if (!(name = (result(*) parameters)find_symbol(python, #name))) { \
        return fail(env, "Python's library has no " #name);           \
    }
    PYTHON_FUNCTIONS(RESOLVE)

    jvmtiEventCallbacks callbacks = {.ThreadEnd = drop_thread_state};
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2)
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

static struct {
    const wchar_t *executable;
    int isolated;
    jclass interpreter;
} start;

/* Returns why Python did not start, or an empty text. */
static const char *start_python(void) {
    PyPreConfig early;
    PyPreConfig_InitPythonConfig(&early);
    early.isolated = start.isolated;
    early.coerce_c_locale = 0; /* It would change the host's environment. */
    early.utf8_mode = 1; /* Without this, Python takes paths to be ASCII in the C locale. */
    PyStatus status = Py_PreInitialize(&early);
    if (!status.type) {
        static PyConfig config;
        PyConfig_InitPythonConfig(&config);
        config.isolated = start.isolated;
        config.install_signal_handlers = 0; /* Signals stay with the JVM. */
        Py_SetProgramName(start.executable);
        status = Py_InitializeFromConfig(&config);
    }
    if (status.type) {
        return status.message ? status.message : "Python asked to exit";
    }
    int crashed = PyRun_SimpleString(BOOT_SCRIPT);
    void *failure = PySys_GetObject("_mstensor_failure");
    const char *text = failure ? PyBytes_AsString(failure) : crashed ? "its standard library does not load" : "";
    PyEval_SaveThread();
    return text;
}

/* Python's main thread. It has no Java frames, so JPype finds its classes through the system class loader. */
static void JNICALL run_python(jvmtiEnv *tool, JNIEnv *env, void *unused) {
    const char *failure = start_python();
    jsize length = (jsize)strlen(failure);
    jbyteArray report = (*env)->NewByteArray(env, length);
    (*env)->SetByteArrayRegion(env, report, 0, length, (const jbyte *)failure);
    jmethodID finish = (*env)->GetStaticMethodID(env, start.interpreter, "reportAndPark", "([B)V");
    (*env)->CallStaticVoidMethod(env, start.interpreter, finish, report);
}

/* JVMTI would call the same method, but takes the path in an encoding that depends on the system and the JDK. */
static int add_to_class_path(JNIEnv *env, jobject loader, jstring jar) {
    jclass type = (*env)->GetObjectClass(env, loader);
    jmethodID append = (*env)->GetMethodID(env, type, "appendToClassPathForInstrumentation", "(Ljava/lang/String;)V");
    if (append) {
        (*env)->CallVoidMethod(env, loader, append, jar);
    }
    if (!(*env)->ExceptionCheck(env)) {
        return 1;
    }
    (*env)->ExceptionClear(env);
    return fail(env, "expected a system class loader that accepts agents' jars, got one that refuses org.jpype.jar");
}

static void JNICALL launch(JNIEnv *env, jclass interpreter, jobject thread, jbyteArray libpython, jbyteArray executable,
                           jobject system_loader, jstring jpype_jar, jboolean isolated) {
    void *library = open_library(copy_text(env, libpython));
    if (!(library ? bind_runtimes(env, library) : fail(env, library_error()))) {
        return;
    }
    if (!add_to_class_path(env, system_loader, jpype_jar)) {
        return;
    }
    start.executable = copy_text(env, executable);
    start.isolated = isolated;
    start.interpreter = (*env)->NewGlobalRef(env, interpreter);
    if ((*jvmti)->RunAgentThread(jvmti, thread, run_python, NULL, JVMTI_THREAD_NORM_PRIORITY)) {
        fail(env, "the JVM could not start a thread");
    }
}

/* Python would otherwise build and drop a thread state on every call, which costs ten times the call itself. */
JNIEXPORT void JNICALL Java_com_mindspore_internal_core_Interpreter_keepThreadState(JNIEnv *env, jclass type) {
    if (!PyGILState_GetThisThreadState()) {
        PyGILState_Ensure();
        kept_state = PyEval_SaveThread();
    }
}

JNIEXPORT void JNICALL Java_com_mindspore_internal_core_Interpreter_forceCollection(JNIEnv *env, jclass type) {
    (*jvmti)->ForceGarbageCollection(jvmti);
}

JNIEXPORT void JNICALL Java_com_mindspore_internal_core_Interpreter_bindLoadedPython(
    JNIEnv *env, jclass type, jlong libpython) {
    bind_runtimes(env, (void *)(intptr_t)libpython);
}

JNIEXPORT jboolean JNICALL Java_com_mindspore_internal_EmbeddedPython_isPythonLoaded(JNIEnv *env, jclass type) {
    return is_python_loaded() ? JNI_TRUE : JNI_FALSE;
}

JNIEXPORT void JNICALL Java_com_mindspore_internal_EmbeddedPython_defineInBootLoader(
    JNIEnv *env, jclass type, jbyteArray file) {
    jbyte *bytes = (*env)->GetByteArrayElements(env, file, NULL);
    if (bytes) {
        (*env)->DefineClass(env, NULL, NULL, bytes, (*env)->GetArrayLength(env, file));
        (*env)->ReleaseByteArrayElements(env, file, bytes, JNI_ABORT);
    }
}

/* The JVM looks for a class's native methods only in the libraries that its own loader has loaded. */
JNIEXPORT void JNICALL Java_com_mindspore_internal_EmbeddedPython_registerNatives(
    JNIEnv *env, jclass type, jclass interpreter) {
    JNINativeMethod methods[] = {
        {"launch", "(Ljava/lang/Thread;[B[BLjava/lang/ClassLoader;Ljava/lang/String;Z)V", (void *)launch},
        {"keepThreadState", "()V", (void *)Java_com_mindspore_internal_core_Interpreter_keepThreadState},
        {"forceCollection", "()V", (void *)Java_com_mindspore_internal_core_Interpreter_forceCollection},
    };
    (*env)->RegisterNatives(env, interpreter, methods, sizeof methods / sizeof *methods);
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
