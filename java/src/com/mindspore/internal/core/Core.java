package com.mindspore.internal.core;

import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

/**
 * A process's one connection to Python. It is the group of the library's threads, because the tree of thread groups
 * is something that every class loader can search. Other versions of the jar rely on the group's name and on
 * {@link #join}, so those never change.
 */
public final class Core extends ThreadGroup {
    /** How the last line of a traceback starts when its place is of no help. */
    private static final String BAD_SETTING = "\nmstensor._base.errors.SettingError: ";
    /** From JDK 19 a group without threads can be collected, and a failed start would be forgotten with it. */
    private static Core kept;

    private final String version;
    /** Each loader's action for Python's exit, which lasts as long as the loader does, and the order of joining. */
    private final Map<Runnable, Long> members = new WeakHashMap<>();
    private long joined;
    private volatile BiFunction<String, Object[], Object> python;
    private volatile String failure;
    private Collector collector;
    /** Its readers are the JVM's own threads in a call to Python, for which Python's exit waits. */
    private final ReadWriteLock running = new ReentrantReadWriteLock();
    private boolean exiting;
    private Thread registrar;

    public Core(String version) {
        super(root(), "mstensor");
        this.version = version;
        kept = this;
        if (hasModule("java.management") && !"false".equalsIgnoreCase(System.getProperty("mstensor.jmx"))) {
            // The platform's server takes a while to start, which Python's own start can hide.
            registrar = thread("mstensor-jmx", () -> Metrics.register(this));
            registrar.start();
        }
    }

    /** Returns whether this JVM has a module, which one that was made with jlink may not. */
    public static boolean hasModule(String name) {
        return ModuleLayer.boot().findModule(name).isPresent();
    }

    /** Starts Python inside this JVM. A process gets one attempt, and {@link #join} reports a failed one. */
    public void embed(String libpython, String executable, String jpypeJar, boolean isolated) {
        String cause = Interpreter.start(this, libpython, executable, jpypeJar, isolated);
        if (cause != null && cause.contains(BAD_SETTING)) {
            failure = cause.substring(cause.lastIndexOf(BAD_SETTING) + BAD_SETTING.length()).strip();
        } else if (cause != null) {
            failure = "could not start " + executable + " inside the JVM: " + cause.strip()
                + (isolated ? "" : "\nRun `mstensor doctor`, or start the program with `mstensor java` in place of "
                + "`java`.");
        }
    }

    /** Called by Python, whichever side started the process. */
    public void attach(BiFunction<String, Object[], Object> engine, LongConsumer release, long memoryLimit)
        throws InterruptedException {
        collector = new Collector(this, release, memoryLimit);
        python = engine;
        if (hasModule("jdk.jfr")) {
            FlightEvents.listen(this);
        }
        if (registrar != null) {
            registrar.join(TimeUnit.SECONDS.toMillis(2)); // It may need a lock that the starting thread holds.
        }
    }

    /** Called by Python when it reaches a memory limit. */
    public void collect() {
        collector.collectAtLimit();
    }

    /** Called by Python. {@code level} is the name of a {@link System.Logger.Level}. */
    public void log(String logger, String level, String message) {
        System.getLogger(logger).log(System.Logger.Level.valueOf(level), message);
    }

    /** Called by a Python that started the process, if it has the JNI library, which makes calls cheaper. */
    public void keepThreadStates(String jniLibrary, long libpython) throws IOException {
        Interpreter.bindHost(jniLibrary, libpython);
    }

    /** Returns what a Python host must run as it exits, since a Java thread still in a call would then crash. */
    public Thread closer() {
        return thread("mstensor-closer", () -> {
            members().forEach(Runnable::run);
            collector.close();
            running.writeLock().lock();
            exiting = true;
            running.writeLock().unlock();
        });
    }

    /**
     * Admits the class loader that {@code atPythonsExit} comes from, and that must keep it reachable.
     *
     * @return null, or why that loader cannot use this Python
     */
    public synchronized String join(String jarVersion, Runnable atPythonsExit) {
        if (!jarVersion.equals(version)) {
            return "expected mstensor " + version + ", which this JVM has already started, got " + jarVersion
                + ". A JVM holds one version until it ends: give every application the same one, and restart it "
                + "to change versions.";
        }
        if (python == null || failure != null) {
            return failure == null ? "expected a running Python, but it has not connected" : failure;
        }
        members.putIfAbsent(atPythonsExit, joined++);
        return null;
    }

    /** Returns the loader whose classes Python should use: the calling thread's, or else the last to have joined. */
    public ClassLoader loader() {
        List<ClassLoader> loaders = new ArrayList<>();
        members().forEach(member -> loaders.add(member.getClass().getClassLoader()));
        for (ClassLoader own = Thread.currentThread().getContextClassLoader(); own != null; own = own.getParent()) {
            if (loaders.contains(own)) {
                return own;
            }
        }
        return loaders.isEmpty() ? Core.class.getClassLoader() : loaders.get(loaders.size() - 1);
    }

    /** See {@code Engine}. Python gets a weak relay, and the result keeps its target. */
    public Runnable connect(ByteBuffer memory, Runnable answerInJava) {
        WeakReference<Runnable> relay = new WeakReference<>(answerInJava);
        Runnable answerInPython = (Runnable) ask("connect", memory, (Runnable) () -> relay.get().run());
        return () -> {
            Interpreter.prepareThread();
            answerInPython.run();
            Reference.reachabilityFence(answerInJava);
        };
    }

    /** Calls a method of {@code AttachedEngine} in {@code mstensor/java/_engine.py}. Arguments have JDK types. */
    public Object ask(String method, Object... arguments) {
        return python.apply(method, arguments);
    }

    /** As {@link #ask}, for the JVM's own threads. It gives null before Python's start and after its end. */
    Object askIfRunning(String method, Object argument) {
        running.readLock().lock();
        try {
            return python == null || exiting ? null : ask(method, new Object[] {argument});
        } finally {
            running.readLock().unlock();
        }
    }

    public BooleanSupplier watch(Object owner, long id, long bytes) {
        return collector.watch(owner, id, bytes);
    }

    /** Makes a thread that holds on to nothing of its maker's: before JDK 24, that includes the stack's loaders. */
    public Thread thread(String name, Runnable body) {
        Thread thread = AccessController.doPrivileged(
            (PrivilegedAction<Thread>) () -> new Thread(this, body, name, 0, false));
        thread.setDaemon(true);
        thread.setContextClassLoader(null);
        return thread;
    }

    private synchronized List<Runnable> members() {
        List<Runnable> inOrder = new ArrayList<>(members.keySet());
        inOrder.sort(Comparator.comparing(members::get));
        return inOrder;
    }

    private static ThreadGroup root() {
        ThreadGroup group = Thread.currentThread().getThreadGroup();
        while (group.getParent() != null) {
            group = group.getParent();
        }
        return group;
    }
}
