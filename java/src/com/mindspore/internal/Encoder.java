package com.mindspore.internal;

import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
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

    Encoder(Mailbox mailbox, List<Object> named) {
        this.mailbox = mailbox;
        this.named = named;
    }

    /** Returns how many of {@link #words} the values take. */
    int encode(Object[] values) {
        count = 0;
        for (Object value : values) {
            add(value);
        }
        return count;
    }

    long[] words() {
        return words;
    }

    private void add(Object value) {
        if (value == null) {
            word(Tag.NULL);
        } else if (value instanceof MSTensor) {
            addHandle(Wrappers.handleOf((MSTensor) value));
        } else if (value instanceof Handle) {
            addHandle((Handle) value);
        } else if (value instanceof Boolean) {
            word(Tag.BOOLEAN).word((Boolean) value ? 1 : 0);
        } else if (value instanceof Double || value instanceof Float) {
            word(Tag.REAL).word(Double.doubleToRawLongBits(((Number) value).doubleValue()));
        } else if (value instanceof Long || value instanceof Integer || value instanceof Short
            || value instanceof Byte) {
            word(Tag.INTEGER).word(((Number) value).longValue());
        } else if (value instanceof String) {
            word(Tag.TEXT).addElements(Kind.BYTE, ((String) value).getBytes(StandardCharsets.UTF_8));
        } else if (value instanceof ByteBuffer) {
            addBuffer((ByteBuffer) value);
        } else if (value instanceof Tuple) {
            int[] items = ((Tuple) value).items;
            word(Tag.INTEGERS).word(items.length);
            for (int item : items) {
                word(item);
            }
        } else if (value instanceof Object[]) {
            add(Arrays.asList((Object[]) value));
        } else if (Kind.ofArrayType(value.getClass()) != null) {
            Kind kind = Kind.ofArrayType(value.getClass());
            word(Tag.ARRAY).word(kind.ordinal()).addElements(kind, value);
        } else {
            addComposite(value);
        }
    }

    private void addComposite(Object value) {
        if (value instanceof NestedArray) {
            addRows((NestedArray) value);
        } else if (value instanceof Collection) {
            Object[] items = ((Collection<?>) value).toArray();
            word(Tag.LIST).word(items.length);
            for (Object item : items) {
                add(item);
            }
        } else if (value instanceof Map) {
            Map.Entry<?, ?>[] entries = ((Map<?, ?>) value).entrySet().toArray(new Map.Entry<?, ?>[0]);
            word(Tag.MAP).word(entries.length);
            for (Map.Entry<?, ?> entry : entries) {
                add(entry.getKey());
                add(entry.getValue());
            }
        } else if (value instanceof Callback) {
            word(Tag.CALLBACK).word(named.size());
            named.add(value);
        } else {
            throw new MSTensorException("expected a tensor, number, string, array, list or map, got "
                + value.getClass().getTypeName());
        }
    }

    private void addHandle(Handle handle) {
        if (!handle.isHeld()) {
            throw Handle.freed();
        }
        named.add(handle);
        word(Tag.HELD).word(handle.id());
    }

    private void addElements(Kind kind, Object array) {
        int length = Array.getLength(array);
        long location = mailbox.reserve(kind, length);
        mailbox.write(location, kind, array, length);
        word(location).word(length);
    }

    private void addBuffer(ByteBuffer shared) {
        ByteBuffer buffer = shared.duplicate(); // Its length must not change between reserving and copying.
        long location = mailbox.reserve(Kind.BYTE, buffer.remaining());
        mailbox.write(location, buffer);
        word(Tag.ARRAY).word(Kind.BYTE.ordinal()).word(location).word(buffer.remaining());
    }

    private void addRows(NestedArray nested) {
        long length = (long) nested.rows.size() * nested.rowLength;
        long location = mailbox.reserve(nested.kind, length);
        word(Tag.ARRAY).word(nested.kind.ordinal()).word(location).word(length);
        for (Object row : nested.rows) {
            mailbox.write(location, nested.kind, row, nested.rowLength);
            location += (long) nested.rowLength * nested.kind.width;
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
