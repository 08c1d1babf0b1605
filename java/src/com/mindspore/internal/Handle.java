package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.util.Arrays;
import java.util.List;
import java.util.function.BooleanSupplier;

/**
 * One hold on a Python object, most often a tensor. Python keeps the object for as long as any hold lasts, and a
 * hold that is forgotten ends when the garbage collector finds it.
 */
public final class Handle {
    /** The handle of a tensor that was never made. */
    public static final Handle NONE = new Handle();

    /** Roughly what Python spends on an object, however little data it has. */
    private static final long OVERHEAD_BYTES = 1024;

    private final long id;
    private final BooleanSupplier watch;
    private volatile boolean held;
    private volatile Metadata metadata;

    private Handle() {
        id = 0;
        watch = null;
    }

    private Handle(long id, Metadata metadata) {
        this.id = id;
        this.metadata = metadata;
        watch = Host.engine().watch(this, id, OVERHEAD_BYTES + (metadata == null ? 0 : metadata.bytes));
        held = true;
    }

    /** Takes over a hold that Python has just counted. Only tensors have metadata, and only they join a scope. */
    static Handle adopt(long id, Metadata metadata) {
        Handle handle = new Handle(id, metadata);
        if (metadata != null) {
            Scope.join(handle);
        }
        return handle;
    }

    /** Returns a new hold on the tensor with this id, or {@link #NONE} if Java holds no such tensor. */
    public static Handle ofTensor(long id) {
        return id <= 0 || Host.engine() == null ? NONE : Wrappers.handleOf(lookUp("tensor.find", id));
    }

    /** Ends many holds with one call. */
    static void releaseAll(List<Handle> handles) {
        long[] ids = new long[handles.size()];
        int count = 0;
        for (Handle handle : handles) {
            if (handle.end()) {
                ids[count++] = handle.id();
            }
        }
        if (count > 0) {
            Bridge.call("host.release", Arrays.copyOf(ids, count));
        }
    }

    /** Returns the exception for using what was freed. */
    public static MSTensorException freed() {
        return new MSTensorException("expected a live tensor, got one that was freed or never made");
    }

    public long id() {
        return id;
    }

    boolean isHeld() {
        return held;
    }

    /** Returns the tensor's present metadata, asking Python only if it has announced a change. */
    public Metadata metadata() {
        Metadata known = metadata;
        if (!isHeld() || known == Metadata.DEAD) {
            return Metadata.DEAD;
        }
        if (!known.isCurrent(id())) {
            Metadata described = lookUp("tensor.describe", id());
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
        if (end()) {
            Bridge.call("tensor.free", id());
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

    private boolean end() {
        if (!held) {
            return false;
        }
        held = false;
        return watch.getAsBoolean();
    }
}
