package com.mindspore.internal;

import com.mindspore.TensorStateException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Set;

/** The handles that one thread has made since it opened a {@link com.mindspore.TensorScope}. */
public final class Scope {
    private static final ThreadLocal<Scope> INNERMOST = new ThreadLocal<>();
    private static final int LEAST_PRUNING_SIZE = 1024;

    private final Thread thread = Thread.currentThread();
    private final Scope outer = INNERMOST.get();
    private final Set<Handle> handles = new HashSet<>();
    private int pruningSize = LEAST_PRUNING_SIZE;
    private boolean closed;

    private Scope() {
    }

    public static Scope open() {
        Scope scope = new Scope();
        INNERMOST.set(scope);
        return scope;
    }

    /** Adds a handle to the thread's scope, if it has one, and returns it. */
    public static Handle join(Handle handle) {
        Scope scope = INNERMOST.get();
        if (scope != null) {
            scope.add(handle);
        }
        return handle;
    }

    /** Hands a handle to the enclosing scope, or to the caller if there is none. */
    public void keep(Handle handle) {
        checkThread();
        if (closed) {
            throw new TensorStateException("expected an open scope, got a closed one");
        }
        if (handles.remove(handle) && outer != null) {
            outer.add(handle);
        }
    }

    /** Ends this scope, and first any inner one that was left open. */
    public void close() {
        checkThread();
        if (closed) {
            return;
        }
        while (INNERMOST.get() != this) {
            INNERMOST.get().close();
        }
        closed = true;
        INNERMOST.set(outer);
        Handle.releaseAll(new ArrayList<>(handles));
        handles.clear();
    }

    private void add(Handle handle) {
        // A long-lived scope must not pile up the tensors that were freed by hand.
        if (handles.size() >= pruningSize) {
            handles.removeIf(earlier -> !earlier.isOpen());
            pruningSize = Math.max(LEAST_PRUNING_SIZE, 2 * handles.size());
        }
        handles.add(handle);
    }

    private void checkThread() {
        if (Thread.currentThread() != thread) {
            throw new TensorStateException("expected the scope's own thread, " + thread + ", got "
                + Thread.currentThread());
        }
    }
}
