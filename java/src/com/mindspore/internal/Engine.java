package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;

/** This class loader's way to Python: the core that all loaders share, whose class only reflection can name. */
final class Engine {
    private final ThreadGroup core;
    private final Map<String, Method> methods = new HashMap<>();

    Engine(ThreadGroup core) {
        this.core = core;
        for (Method method : core.getClass().getDeclaredMethods()) {
            methods.put(method.getName(), method);
        }
    }

    /** Returns the engine that any loader, or a Python host, has made; or null. */
    static Engine find() {
        ThreadGroup root = Thread.currentThread().getThreadGroup();
        while (root.getParent() != null) {
            root = root.getParent();
        }
        ThreadGroup[] groups = new ThreadGroup[2 * root.activeGroupCount() + 16];
        int count = root.enumerate(groups, false);
        for (int i = 0; i < count; i++) {
            if (groups[i].getName().equals("mstensor") && groups[i].getClass() != ThreadGroup.class) {
                return new Engine(groups[i]);
            }
        }
        return null;
    }

    void embed(Installation python) {
        call("embed", python.libpython, python.executable, python.jpypeJar, python.isolated);
    }

    /** Makes this loader a user of the engine, for as long as it keeps {@code atPythonsExit}. */
    void join(String version, Runnable atPythonsExit) {
        String refusal = call("join", version, atPythonsExit);
        if (refusal != null) {
            throw new MSTensorException(refusal);
        }
    }

    /**
     * Connects a mailbox. Running the result makes Python answer the message in {@code memory}; Python runs
     * {@code answerInJava} to have a message of its own answered.
     */
    Runnable connect(ByteBuffer memory, Runnable answerInJava) {
        return call("connect", memory, answerInJava);
    }

    /** Returns a buffer over native memory. The buffer owns nothing and keeps nothing alive. */
    ByteBuffer window(long address, int length) {
        return ask("window", address, length);
    }

    /** Has Python hold an object of one of the JDK's classes, and returns the id of that hold. */
    long hold(Object object) {
        return this.<Long>ask("hold", object);
    }

    /** Has Python's {@code stats()} add the tensors and bytes that a callable of the JDK's gives, while that lasts. */
    void countWith(WeakReference<Callable<long[]>> counter) {
        ask("count_with", counter);
    }

    /** Returns the table of counters through which Python announces that a tensor has changed. */
    ByteBuffer epochs() {
        return ask("epochs");
    }

    /**
     * Ends one hold on a Python object of that size if {@code owner} is ever collected. The result stops the watch,
     * and says whether the hold is then the caller's to end, which is so at most once.
     */
    BooleanSupplier watch(Object owner, long id, long bytes) {
        return call("watch", owner, id, bytes);
    }

    /** Makes a daemon outside the host's groups, since launchers such as Maven's wait for every thread in theirs. */
    Thread thread(String name, Runnable body) {
        return call("thread", name, body);
    }

    private <T> T ask(String method, Object... arguments) {
        return call("ask", method, arguments);
    }

    @SuppressWarnings("unchecked")
    private <T> T call(String name, Object... arguments) {
        try {
            return (T) methods.get(name).invoke(core, arguments);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof Error) {
                throw (Error) e.getCause();
            }
            throw new MSTensorException("could not reach Python: " + e.getCause(), e.getCause());
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }
}
