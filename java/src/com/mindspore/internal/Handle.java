package com.mindspore.internal;

import com.mindspore.MSTensorException;
import com.mindspore.TensorStateException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;

/**
 * One hold on a Python object, most often a tensor. Python keeps the object for as long as any hold lasts, and a
 * hold that is forgotten ends when the garbage collector finds it. The handle of a {@link Local} tensor gets its hold
 * when Python first needs the tensor.
 */
public final class Handle {
    /** The handle of a tensor that was never made. */
    public static final Handle NONE = new Handle();

    /** Roughly what Python spends on an object, however little data it has. */
    private static final long OVERHEAD_BYTES = 1024;
    private static final long LARGEST_FREED_LATER = 64 << 10;
    /** So many ids fit a mailbox. More would need memory from Python, which may have none until they are released. */
    private static final int MOST_RELEASED = Protocol.MAILBOX_BYTES / 2 / Long.BYTES;
    /** A freed tensor that Python will hear of with the next call, which spares a call of its own. */
    private static final AtomicReference<Handle> FREED = new AtomicReference<>();

    /** Null unless the tensor began as a local one. */
    final Local local;
    /** Null unless the tensor is a model's input or output. */
    volatile Mirror mirror;
    private final long id;
    private BooleanSupplier watch;
    private volatile boolean held;
    private volatile Metadata metadata;
    /** Whether this is a small tensor with no other wrapper and no view, so that nothing can tell when it is freed. */
    private volatile boolean alone;

    private Handle() {
        local = null;
        id = 0;
    }

    private Handle(long id, long bytes, Metadata metadata) {
        local = null;
        this.id = id;
        hold(bytes, metadata);
    }

    private Handle(Metadata metadata, Object source) {
        id = 0;
        local = new Local(this, metadata, source);
    }

    /** Returns a local tensor with a copy of the source, or null if Python must make it or refuse it. */
    public static Handle local(String name, int dataType, int[] shape, Object source) {
        Metadata metadata = Local.describe(name, dataType, shape.clone(), source);
        return metadata == null ? null : Scope.join(new Handle(metadata, source));
    }

    /** Takes over a hold that Python has just counted. Only tensors have metadata, and only they join a scope. */
    static Handle adopt(long id, long bytes, Metadata metadata) {
        Handle handle = new Handle(id, bytes, metadata);
        return metadata == null ? handle : Scope.join(handle);
    }

    /** Takes over the hold on a tensor that nothing else knows. */
    static Handle adoptNew(long id, Metadata metadata) {
        Handle handle = adopt(id, metadata.bytes, metadata);
        if (Local.ENABLED && metadata.bytes <= LARGEST_FREED_LATER) {
            LocalTensors.start();
            handle.alone = true;
        }
        return handle;
    }

    /** Has Python hold a Java object, which must be of one of the JDK's classes. */
    public static Handle ofJavaObject(Object object) {
        Host.start();
        return adopt(Host.engine().hold(object), 0, null);
    }

    /** Returns a new hold on the tensor with this id, or {@link #NONE} if Java holds no such tensor. */
    public static Handle ofTensor(long id) {
        if (id <= 0 || Host.engine() == null) {
            return NONE;
        }
        promote(id);
        Handle found = Wrappers.handleOf(lookUp(Calls.TENSOR_FIND, id));
        return found == null ? NONE : found;
    }

    /** Lets Python find the tensor with this id, if it is a local one. */
    public static void promote(long id) {
        Handle handle = LocalTensors.find(id);
        if (handle != null) {
            handle.isHeldByPython();
        }
    }

    /** Ends many holds with few calls. */
    static void releaseAll(List<Handle> handles) {
        long[] ids = new long[handles.size()];
        int count = 0;
        for (Handle handle : handles) {
            if (!handle.freeLocal() && handle.end()) {
                ids[count++] = handle.id();
            }
        }
        for (int from = 0; from < count; from += MOST_RELEASED) {
            Bridge.call(Calls.HOST_RELEASE, Arrays.copyOfRange(ids, from, Math.min(count, from + MOST_RELEASED)));
        }
    }

    /** Returns the id of a freed tensor that the caller must tell Python of, or 0. */
    static long takeFreed() {
        return FREED.get() == null ? 0 : stopWatching(FREED.getAndSet(null));
    }

    /** Tells Python now of any freed tensor that waits. */
    static void finishFreeing() {
        freeInPython(takeFreed());
    }

    /** Returns the exception for using what was freed. */
    public static MSTensorException freed() {
        return new TensorStateException(
            "expected a live tensor, got one that was freed (by free() or by closing its TensorScope) or never made");
    }

    /** Returns the tensor's id for the user, who may make another wrapper of it, or 0 if it is dead. */
    public long pointer() {
        mayBeShared();
        endMirror();
        return metadata() == Metadata.DEAD ? 0 : id();
    }

    /** Returns whether this handle has been neither released nor freed. */
    public boolean isOpen() {
        return local != null && local.isLive() || held;
    }

    /** Returns the tensor's present metadata, asking Python only if it has announced a change. */
    public Metadata metadata() {
        if (local != null && local.isLive()) {
            return local.metadata;
        }
        Metadata known = held ? metadata : Metadata.DEAD;
        if (known != Metadata.DEAD && !known.isCurrent(id())) {
            Metadata described = lookUp(Calls.TENSOR_DESCRIBE, id());
            known = described == null ? Metadata.DEAD : described;
            metadata = known;
        }
        return known;
    }

    /** Ends this hold. The object lives on if anything else refers to it. */
    public void release() {
        releaseAll(List.of(this));
    }

    /** Frees the tensor, for everyone who holds it. */
    public void free() {
        if (freeLocal() || !held) {
            return;
        }
        held = false;
        freeInPython(stopWatching(alone ? FREED.getAndSet(this) : this));
    }

    public long id() {
        return local == null ? id : local.id();
    }

    /** First gives Python any value that Java has kept. */
    boolean isHeldByPython() {
        endMirror();
        if (!held && local != null) {
            local.promote(current -> hold(current.bytes, current));
        }
        return held;
    }

    void mayBeShared() {
        if (alone) {
            alone = false;
        }
    }

    /** Ends the hold on Java's side. Returns whether Python's side is the caller's to end, as it is at most once. */
    boolean end() {
        if (!held) {
            return false;
        }
        held = false;
        return watch.getAsBoolean();
    }

    private void hold(long bytes, Metadata described) {
        metadata = described;
        watch = Host.engine().watch(this, id(), OVERHEAD_BYTES + bytes);
        held = true;
    }

    private void endMirror() {
        if (mirror != null && held) {
            mirror.end();
        }
    }

    private boolean freeLocal() {
        return local != null && !held && local.free();
    }

    private static long stopWatching(Handle handle) {
        return handle != null && handle.watch.getAsBoolean() ? handle.id() : 0;
    }

    private static void freeInPython(long id) {
        if (id != 0) {
            Bridge.call(Calls.TENSOR_FREE, id);
        }
    }

    /** Gives null for a freed tensor. Another thread may free it while Python answers, which can happen only once. */
    private static <T> T lookUp(String function, long id) {
        try {
            return Bridge.call(function, id);
        } catch (MSTensorException e) {
            return Bridge.call(function, id);
        }
    }
}
