package com.mindspore.internal;

import com.mindspore.TensorArgumentException;
import java.math.BigInteger;
import java.nio.Buffer;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;

/** Turns Java values into the words of a message. */
final class Encoder {
    private final Mailbox mailbox;
    private final List<Object> named;
    private long[] words = new long[64];
    private int count;
    private long form;

    Encoder(Mailbox mailbox, List<Object> named) {
        this.mailbox = mailbox;
        this.named = named;
    }

    /** Returns the values' words, which the next call overwrites. */
    LongBuffer encode(Object[] values) {
        count = 0;
        form = 0;
        for (Object value : values) {
            int first = count;
            add(value);
            form = form << Protocol.TAG_BITS | words[first];
        }
        return LongBuffer.wrap(words, 0, count);
    }

    /** Returns the tags of the latest values, folded into one number. */
    long form() {
        return form;
    }

    private void add(Object value) {
        Handle handle = value instanceof Handle ? (Handle) value : Wrappers.handleOf(value);
        if (handle != null) {
            addHandle(handle);
        } else if (value == null) {
            word(Protocol.NULL);
        } else if (value instanceof Boolean) {
            word(Protocol.BOOLEAN).word((Boolean) value ? 1 : 0);
        } else if (value instanceof Double || value instanceof Float) {
            word(Protocol.REAL).word(Double.doubleToRawLongBits(((Number) value).doubleValue()));
        } else if (value instanceof Long || value instanceof Integer || value instanceof Short
            || value instanceof Byte) {
            word(Protocol.INTEGER).word(((Number) value).longValue());
        } else if (value instanceof String) {
            word(Protocol.TEXT).addText((String) value);
        } else if (value instanceof Tuple) {
            int[] items = ((Tuple) value).items;
            word(Protocol.INTEGERS).word(items.length);
            for (int item : items) {
                word(item);
            }
        } else if (value instanceof Object[]) {
            add(Arrays.asList((Object[]) value));
        } else if (Kind.of(value) != null) {
            // A buffer's length must not change between reserving and copying.
            Object elements = value instanceof Buffer ? ((Buffer) value).duplicate() : value;
            addRows(Kind.of(value), List.of(elements), Copies.count(elements));
        } else {
            addComposite(value);
        }
    }

    private void addComposite(Object value) {
        if (value instanceof NestedArray) {
            NestedArray nested = (NestedArray) value;
            addRows(nested.kind, nested.rows, nested.rowLength);
        } else if (value instanceof BigInteger) {
            word(Protocol.BIG_INTEGER).addText(((BigInteger) value).toString(16));
        } else if (value instanceof Collection) {
            Object[] items = ((Collection<?>) value).toArray();
            word(Protocol.LIST).word(items.length);
            for (Object item : items) {
                add(item);
            }
        } else if (value instanceof Map) {
            Map.Entry<?, ?>[] entries = ((Map<?, ?>) value).entrySet().toArray(new Map.Entry<?, ?>[0]);
            word(Protocol.MAP).word(entries.length);
            for (Map.Entry<?, ?> entry : entries) {
                add(entry.getKey());
                add(entry.getValue());
            }
        } else if (value instanceof Callback) {
            word(Protocol.CALLBACK).word(named.size());
            named.add(value);
        } else {
            throw new TensorArgumentException("expected a tensor, number, string, array, list or map, got "
                + value.getClass().getTypeName());
        }
    }

    private void addHandle(Handle handle) {
        if (!handle.isHeldByPython()) {
            throw Handle.freed();
        }
        named.add(handle);
        word(Protocol.HELD).word(handle.id());
    }

    private void addText(String text) {
        long location = mailbox.reserve(Kind.SHORT, text.length());
        mailbox.text(location, text.length()).put(text);
        word(location).word(text.length());
    }

    private void addRows(Kind kind, List<Object> rows, int rowLength) {
        long length = (long) rows.size() * rowLength;
        long location = mailbox.reserve(kind, length);
        word(Protocol.ARRAY).word(kind.ordinal()).word(location).word(length);
        for (Object row : rows) {
            mailbox.write(location, row);
            location += (long) rowLength * kind.width;
        }
    }

    private Encoder word(long word) {
        if (count == words.length) {
            words = Arrays.copyOf(words, 2 * count);
        }
        words[count++] = word;
        return this;
    }

    /** Integers that Python should see as a tuple. */
    static final class Tuple {
        final int[] items;

        Tuple(int[] items) {
            this.items = items;
        }
    }
}
