package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * A block of memory through which one call at a time crosses to Python and back. The JPype call itself carries
 * nothing, because each JPype argument costs as much as the call. {@code mstensor/java/_wire.py} gives the layout.
 */
final class Mailbox {
    /** Locations below this are offsets in the mailbox; larger ones are addresses of memory that Python lends. */
    private static final int SIZE = 32 * 1024;

    private static final int SUBJECT = 0;
    private static final int LOCATION = 8;
    private static final int COUNT = 16;
    private static final int ON_LOAN = 24;
    private static final int BODY = 32;

    private static final int RESULT = -1;
    private static final int ERROR = -2;
    private static final int BORROW = -3;
    private static final int GIVE_BACK = -4;
    private static final int NOTHING = -5;
    private static final int NUMBER = -6;
    private static final int ELEMENTS = -7;

    private final ByteBuffer memory = ByteBuffer.allocateDirect(SIZE).order(ByteOrder.nativeOrder());
    private final Runnable answerInPython = Host.engine().connect(memory, this::answerCallback);
    /** The callbacks and handles that this call has named, which must stay reachable until it ends. */
    private final List<Object> named = new ArrayList<>();
    private final Encoder encoder = new Encoder(this, named);
    private int used;
    private Throwable callbackFailure;

    /** Calls a Python function by number. An array result goes into {@code destination} unless that is null. */
    Object call(int function, Object destination, Object[] arguments) {
        try {
            post(function, arguments);
            cross();
            long subject = memory.getLong(SUBJECT);
            if (subject == NUMBER) {
                return memory.getLong(LOCATION);
            }
            return subject == NOTHING ? null : receive().next(destination);
        } finally {
            named.clear();
            callbackFailure = null;
            giveBack();
        }
    }

    /** Finds room for elements on their way to Python: here if they fit, else in an array that Python makes. */
    long reserve(Kind kind, long count) {
        long padded = (count * kind.width + 7) & -8;
        if (padded < SIZE - used) {
            used += (int) padded;
            return used - padded;
        }
        memory.putLong(SUBJECT, BORROW).putLong(LOCATION, kind.ordinal()).putLong(COUNT, count);
        cross();
        return memory.getLong(LOCATION);
    }

    /** Copies the start of an array to a reserved location. */
    void write(long location, Kind kind, Object array, int count) {
        Pieces.copy(count, kind.width, (first, length) ->
            kind.put(view(location + (long) first * kind.width, length * kind.width), array, first, length));
    }

    /** Copies a buffer's remaining bytes to a reserved location, and leaves the buffer as it was. */
    void write(long location, ByteBuffer source) {
        Pieces.copy(source.remaining(), 1, (first, length) ->
            view(location + first, length).put(part(source, first, length)));
    }

    /** Fills an array, or a buffer's next {@code count} bytes, and leaves a buffer's position as it was. */
    void read(long location, Kind kind, Object destination, int count) {
        Pieces.copy(count, kind.width, (first, length) -> {
            ByteBuffer source = view(location + (long) first * kind.width, length * kind.width);
            if (destination instanceof ByteBuffer) {
                part((ByteBuffer) destination, first, length).put(source);
            } else {
                kind.get(source, destination, first, length);
            }
        });
    }

    Object read(long location, Kind kind, int count) {
        Object array = Array.newInstance(kind.elementType(), count);
        read(location, kind, array, count);
        return array;
    }

    private static ByteBuffer part(ByteBuffer buffer, int offset, int length) {
        int start = buffer.position() + offset;
        return buffer.duplicate().position(start).limit(start + length);
    }

    private ByteBuffer view(long location, int length) {
        if (location >= SIZE) {
            return NativeMemory.at(location, length);
        }
        int offset = (int) location;
        return memory.duplicate().order(ByteOrder.nativeOrder()).position(offset).limit(offset + length);
    }

    private void post(int subject, Object... values) {
        used = BODY;
        int count = encoder.encode(values);
        long location = reserve(Kind.LONG, count);
        write(location, Kind.LONG, encoder.words(), count);
        memory.putLong(SUBJECT, subject).putLong(LOCATION, location).putLong(COUNT, count);
    }

    private Decoder receive() {
        long subject = memory.getLong(SUBJECT);
        long location = memory.getLong(LOCATION);
        long count = memory.getLong(COUNT);
        return new Decoder(this, subject <= ELEMENTS ? new long[] {Tag.ARRAY, ELEMENTS - subject, location, count}
            : (long[]) read(location, Kind.LONG, (int) count));
    }

    private void cross() {
        answerInPython.run();
        if (memory.getLong(SUBJECT) != ERROR) {
            return;
        }
        if (callbackFailure != null) {
            rethrow(callbackFailure);
        }
        throw new MSTensorException((String) receive().next(null));
    }

    /** A lambda in Kotlin or Scala may throw a checked exception that it does not declare. */
    @SuppressWarnings("unchecked")
    private static <E extends Throwable> void rethrow(Throwable failure) throws E {
        throw (E) failure;
    }

    private void giveBack() {
        if (memory.getLong(ON_LOAN) != 0) {
            memory.putLong(SUBJECT, GIVE_BACK);
            answerInPython.run();
        }
    }

    /** Run by Python, on the calling thread, in the middle of a call. */
    private void answerCallback() {
        try {
            Callback callback = (Callback) named.get((int) memory.getLong(SUBJECT));
            List<Object> arguments = receive().rest();
            giveBack();
            post(RESULT, new Object[] {callback.call(arguments)});
        } catch (Throwable e) {
            callbackFailure = e;
            memory.putLong(SUBJECT, ERROR);
        }
    }
}
