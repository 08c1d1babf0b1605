package com.mindspore.internal;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.concurrent.locks.StampedLock;
import java.util.function.Consumer;

/**
 * The value of a new tensor that Python has not needed yet, so that creating, writing, reading and freeing it make no
 * call. Only exact matches of type and size are served here. Anything else <em>promotes</em> the tensor, for good, so
 * every conversion and every refusal is still Python's.
 */
final class Local {
    /** {@code -Dmstensor.fastpath=false} sends every call to Python at once. */
    static final boolean ENABLED = !"false".equalsIgnoreCase(System.getProperty("mstensor.fastpath"));

    /** Larger values stay off the Java heap, which was not sized for them. */
    private static final int LARGEST_ON_HEAP = 1 << 10;
    /** Up to here a promotion copies. Only such values wait for a gpu, where a larger one may not fit. */
    private static final int LARGEST_COPIED = Protocol.MAILBOX_BYTES / 2;
    /** Beyond this many elements, a bulk copy beats a loop. */
    private static final int MOST_LOOPED = 32;
    private static final VarHandle FLOAT_AT =
        MethodHandles.byteBufferViewVarHandle(float[].class, ByteOrder.nativeOrder());
    private static volatile String defaultDevice;

    final Metadata metadata;
    private final StampedLock lock = new StampedLock();
    private final LocalTensors.Entry entry;
    /** A primitive array or a {@link Block}. It is null once the tensor is freed or promoted. */
    private Object memory;

    Local(Handle handle, Metadata metadata, Object source) {
        this.metadata = metadata;
        Kind kind = Kind.ofDataType(metadata.dataType);
        if (metadata.bytes > LARGEST_ON_HEAP) {
            memory = Block.take((int) metadata.bytes);
        } else if (kind == null || kind.width == 1) {
            memory = new byte[(int) metadata.bytes];
        } else {
            memory = kind == Kind.FLOAT ? new float[(int) metadata.elements]
                : Array.newInstance(kind.elementType, (int) metadata.elements);
        }
        NestedArray nested = source instanceof NestedArray ? (NestedArray) source : null;
        if (nested == null || nested.rows.size() == 1) {
            copy(nested == null ? source : nested.rows.get(0), elements());
        } else {
            Buffer rest = Copies.view(nested.kind, elements());
            for (Object row : nested.rows) {
                Copies.put(Copies.view(nested.kind, row), rest);
            }
        }
        entry = LocalTensors.add(handle, metadata);
    }

    /** Describes a tensor that is plainly valid and can be local, or else returns null. */
    static Metadata describe(String name, int dataType, int[] shape, Object source) {
        long bytes = Kind.widthOf(dataType);
        if (!ENABLED || bytes == 0 || shape.length > Protocol.MAX_RANK) {
            return null;
        }
        for (int length : shape) {
            bytes *= length;
            if (length < 1 || bytes > NativeMemory.GIBIBYTE) {
                return null;
            }
        }
        if (defaultDevice == null) {
            defaultDevice = Bridge.call(Calls.HOST_DEVICE_NAME, (Object) null);
        }
        if (bytes > LARGEST_COPIED && !defaultDevice.equals(Metadata.CPU)) {
            return null;
        }
        Metadata metadata = new Metadata(0, dataType, shape, name, defaultDevice);
        return source instanceof NestedArray || fits(metadata, source) ? metadata : null;
    }

    boolean isLive() {
        long stamp = lock.tryOptimisticRead();
        boolean isLive = memory != null;
        if (lock.validate(stamp)) {
            return isLive;
        }
        stamp = lock.readLock();
        try {
            return memory != null;
        } finally {
            lock.unlockRead(stamp);
        }
    }

    /** Returns the id, which is given when first needed. */
    long id() {
        if (entry.id() == 0) {
            long stamp = lock.writeLock();
            try {
                entry.number();
            } finally {
                lock.unlockWrite(stamp);
            }
        }
        return entry.id();
    }

    /** Returns the value in a new array, or null if Python must answer. */
    Object read(Kind kind) {
        long stamp = lock.tryOptimisticRead();
        Object own = memory;
        Object copy = null;
        // Each type is spelt out, since the compiler then neither clears the new array nor checks the copy.
        if (kind == Kind.FLOAT && own instanceof float[]) {
            copy = Arrays.copyOf((float[]) own, ((float[]) own).length);
        } else if (kind == Kind.INT && own instanceof int[]) {
            copy = Arrays.copyOf((int[]) own, ((int[]) own).length);
        } else if (kind == Kind.LONG && own instanceof long[]) {
            copy = Arrays.copyOf((long[]) own, ((long[]) own).length);
        }
        return copy != null && lock.validate(stamp) ? copy : readLocked(kind);
    }

    /** Fills a destination. Returns false if Python must answer. */
    boolean readInto(Object destination) {
        if (!fits(metadata, destination)) {
            return false;
        }
        long stamp = lock.readLock();
        try {
            if (memory != null) {
                copy(elements(), destination);
            }
            return memory != null;
        } finally {
            lock.unlockRead(stamp);
            Reference.reachabilityFence(this);
        }
    }

    /** Replaces the value. Returns false if Python must answer. */
    boolean write(Object source) {
        if (!fits(metadata, source)) {
            return false;
        }
        long stamp = lock.writeLock();
        try {
            if (memory != null) {
                copy(source, elements());
            }
            return memory != null;
        } finally {
            lock.unlockWrite(stamp);
            Reference.reachabilityFence(this);
        }
    }

    /** Frees the value. Returns false if it was freed or promoted before. */
    boolean free() {
        long stamp = lock.writeLock();
        Object own = memory;
        memory = null;
        entry.end();
        lock.unlockWrite(stamp);
        if (own instanceof Block) {
            ((Block) own).giveBack();
        }
        return own != null;
    }

    /** Hands a live value to Python. No other thread finds it gone before {@code hold} has run. */
    void promote(Consumer<Metadata> hold) {
        long id = id();
        long stamp = lock.writeLock();
        Object own = memory;
        boolean isCopied = metadata.bytes <= LARGEST_COPIED;
        try {
            if (own == null) {
                return;
            }
            Metadata current = metadata.asOfNow(id);
            Bridge.call(Calls.TENSOR_PROMOTE, id, metadata.device.equals(Metadata.CPU), metadata.name,
                metadata.dataType, Bridge.tuple(metadata.shape()), isCopied ? elements() : ((Block) own).hold.id());
            if (!isCopied) {
                ((Block) own).hold.end();
            }
            memory = null;
            entry.end();
            hold.accept(current);
        } finally {
            lock.unlockWrite(stamp);
        }
        if (isCopied && own instanceof Block) {
            ((Block) own).giveBack();
        }
    }

    private Object readLocked(Kind kind) {
        if (kind != Kind.BYTE && kind != Kind.ofDataType(metadata.dataType) || !isLive()) {
            return null;
        }
        Object array = Array.newInstance(kind.elementType, (int) (metadata.bytes / kind.width));
        return readInto(array) ? array : null;
    }

    private Object elements() {
        return memory instanceof Block ? ((Block) memory).memory : memory;
    }

    /** On a few bytes, the buffers that the general way makes would cost more than the copy. */
    static void copy(Object from, Object to) {
        if (from.getClass() == to.getClass() && !(from instanceof Buffer)) {
            System.arraycopy(from, 0, to, 0, Array.getLength(from));
        } else if (from instanceof ByteBuffer && to instanceof float[] && ((float[]) to).length <= MOST_LOOPED) {
            ByteBuffer bytes = (ByteBuffer) from;
            float[] floats = (float[]) to;
            for (int i = 0, start = bytes.position(); i < floats.length; i++) {
                floats[i] = (float) FLOAT_AT.get(bytes, start + Float.BYTES * i);
            }
        } else {
            Copies.copy(from, to);
        }
    }

    static boolean fits(Metadata metadata, Object elements) {
        Kind kind = Kind.of(elements);
        return kind == Kind.BYTE ? Copies.count(elements) == metadata.bytes
            : kind != null && kind == Kind.ofDataType(metadata.dataType) && Copies.count(elements) == metadata.elements;
    }
}
