package com.mindspore.internal;

import com.mindspore.TensorStateException;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The handles that were made while a {@link com.mindspore.TensorScope} was its thread's innermost one.
 *
 * <p>Tasks that take turns on a thread, as coroutines do, open scopes that only look nested, and then a handle may
 * join another task's scope. That shows when a scope is closed before a later one, or on another thread. Such a scope
 * leaves its handles to the earlier scope that may own some of them, if that is still open.
 */
public final class Scope {
    private static final ThreadLocal<Link> INNERMOST = new ThreadLocal<>();
    private static final int LEAST_PRUNING_SIZE = 1024;

    private final Set<Handle> handles = new HashSet<>();
    /** They move out only at the close, since the earlier scope may be another task's, and end first. */
    private final List<Handle> kept = new ArrayList<>(0);
    /** Null while the scope is detached. */
    private volatile Link link;
    private volatile boolean closed;
    private int pruningSize = LEAST_PRUNING_SIZE;

    private Scope() {
    }

    public static Scope open() {
        Scope scope = new Scope();
        scope.attach();
        return scope;
    }

    /** Adds a handle to the thread's scope, if it has one, and returns it. */
    public static Handle join(Handle handle) {
        Link innermost = INNERMOST.get();
        if (innermost != null) {
            addToFirstOpen(innermost, handle);
        }
        return handle;
    }

    /** Makes this the current thread's innermost scope, and no other thread's. */
    public synchronized void attach() {
        checkOpen();
        detach();
        link = new Link(this, firstOpen(INNERMOST.get()));
        INNERMOST.set(link);
    }

    /** Stops handles from joining. */
    public synchronized void detach() {
        if (link != null) {
            link.clear();
            link = null;
            INNERMOST.set(firstOpen(INNERMOST.get()));
        }
    }

    /** Lets a handle outlive this scope, also if it has joined a later one of this thread's. */
    public void keep(Handle handle) {
        checkOpen();
        boolean found = remove(handle);
        if (!found && isOnThisThread()) {
            for (Link each = INNERMOST.get(); !found && each != null && each != link; each = each.earlier) {
                Scope later = each.get();
                found = later != null && later.remove(handle);
            }
        }
        if (found) {
            synchronized (this) {
                kept.add(handle);
            }
        }
    }

    public void close() {
        List<Handle> ended;
        Link earlier;
        boolean isInOrder;
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            isInOrder = link == null || link == firstOpen(INNERMOST.get());
            earlier = link == null ? null : link.earlier;
            detach();
            ended = new ArrayList<>(handles);
            handles.clear();
        }
        if (isInOrder) {
            handOver(kept, earlier);
        } else {
            handOver(ended, earlier);
        }
        kept.clear();
        Handle.releaseAll(ended);
    }

    /** Leaves in the list the handles that no scope took. */
    private static void handOver(Collection<Handle> handles, Link to) {
        if (to != null) {
            handles.removeIf(handle -> addToFirstOpen(to, handle));
        }
    }

    private static boolean addToFirstOpen(Link from, Handle handle) {
        for (Link each = from; each != null; each = each.earlier) {
            Scope scope = each.get();
            if (scope != null && scope.add(handle)) {
                return true;
            }
        }
        return false;
    }

    private static Link firstOpen(Link from) {
        Link each = from;
        while (each != null && each.get() == null) {
            each = each.earlier;
        }
        if (each != null && each.earlier != null && each.earlier.get() == null) {
            each.earlier = firstOpen(each.earlier); // Scopes that overlap for ever must not make a chain.
        }
        return each;
    }

    private boolean isOnThisThread() {
        Link each = INNERMOST.get();
        while (each != null && each != link) {
            each = each.earlier;
        }
        return each != null;
    }

    private synchronized boolean remove(Handle handle) {
        return handles.remove(handle);
    }

    private synchronized boolean add(Handle handle) {
        if (closed) {
            return false;
        }
        // A long-lived scope must not pile up the tensors that were freed by hand.
        if (handles.size() >= pruningSize) {
            handles.removeIf(earlier -> !earlier.isOpen());
            pruningSize = Math.max(LEAST_PRUNING_SIZE, 2 * handles.size());
        }
        handles.add(handle);
        return true;
    }

    private void checkOpen() {
        if (closed) {
            throw new TensorStateException("expected an open scope, got a closed one");
        }
    }

    /** A scope's place among its thread's. It is weak, so that a scope that nobody can close keeps nothing. */
    private static final class Link extends WeakReference<Scope> {
        private volatile Link earlier;

        Link(Scope scope, Link earlier) {
            super(scope);
            this.earlier = earlier;
        }
    }
}
