package com.mindspore.internal;

import java.lang.reflect.Array;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/**
 * Java's copy of a small input or output of a model, which travels with the model's run and so needs no call of its
 * own. It holds while only the model can reach Python's tensor. So it ends, for good, when a handle on that tensor is
 * first passed to Python or gives out its pointer. An input's last value is then sent by itself.
 */
public final class Mirror {
    private final Semaphore turn;
    private final Consumer<Object> send;
    /** A primitive array that nothing writes, or null. */
    private volatile Object elements;
    private volatile Object unsent;
    private volatile boolean ended = !Local.ENABLED;

    /** {@code send} writes Python's tensor. Whoever does that holds the one permit of {@code turn}. */
    public Mirror(Semaphore turn, Consumer<Object> send) {
        this.turn = turn;
        this.send = send;
    }

    /** Returns the mirror of an output, which Java never writes. */
    public static Mirror ofOutput() {
        return new Mirror(null, null);
    }

    /** Returns whether these elements are a whole value for a tensor, with no conversion. */
    public static boolean suits(Handle tensor, Object elements) {
        Metadata metadata = tensor.metadata();
        return metadata != Metadata.DEAD && Local.fits(metadata, elements);
    }

    /** Makes this the mirror of a handle that nobody else has yet. */
    public void attach(Handle handle) {
        handle.mirror = this;
    }

    /** Takes over an array that suits the tensor as its new value. Returns false if Python must be given it. */
    public synchronized boolean write(Object array) {
        if (!ended) {
            elements = array;
            unsent = array;
        }
        return !ended;
    }

    /** Returns the value that Python lacks, or null. */
    public Object unsent() {
        return unsent;
    }

    /** Notes that Python has got what {@link #unsent} gave. */
    public synchronized void sent(Object array) {
        if (unsent == array && !ended) {
            unsent = null;
        }
    }

    /** Takes over the value that Python has, or null if that is not known. */
    public void received(Object array) {
        elements = array;
    }

    /** Leaves the tensor to Python from now on. */
    public void end() {
        if (!ended) {
            synchronized (this) {
                unsent = ended || send == null ? unsent : elements;
                ended = true;
            }
        }
        if (unsent != null) {
            turn.acquireUninterruptibly(); // A run that is sending it must not undo the caller's next write.
            try {
                Object array = unsent;
                if (array != null) {
                    send.accept(array);
                    unsent = null;
                }
            } finally {
                turn.release();
            }
        }
    }

    /** Ends with nothing sent, since the tensor is being freed. */
    public synchronized void discard() {
        ended = true;
        unsent = null;
    }

    /** Returns the value in a new array, or null if Python must answer. */
    Object read(Handle tensor, Kind kind) {
        Object own = value(tensor);
        if (own == null || kind != Kind.BYTE && kind != Kind.ofDataType(tensor.metadata().dataType)) {
            return null;
        }
        Object array = Array.newInstance(kind.elementType, Array.getLength(own) * Kind.of(own).width / kind.width);
        Local.copy(own, array);
        return array;
    }

    /** Fills a destination. Returns false if Python must answer. */
    boolean readInto(Handle tensor, Object destination) {
        Object own = value(tensor);
        if (own == null || !Local.fits(tensor.metadata(), destination)) {
            return false;
        }
        Local.copy(own, destination);
        return true;
    }

    private Object value(Handle tensor) {
        Object own = elements;
        return own != null && !ended && suits(tensor, own) ? own : null;
    }
}
