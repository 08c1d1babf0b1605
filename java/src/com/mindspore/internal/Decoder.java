package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Turns the words of a message into Java values. */
final class Decoder {
    private final Mailbox mailbox;
    private final long[] words;
    private int position;

    Decoder(Mailbox mailbox, long[] words) {
        this.mailbox = mailbox;
        this.words = words;
    }

    List<Object> rest() {
        List<Object> values = new ArrayList<>();
        while (position < words.length) {
            values.add(next(null));
        }
        return values;
    }

    /** Reads one value. An array goes into {@code destination} unless that is null. */
    Object next(Object destination) {
        int tag = (int) word();
        switch (tag) {
            case Tag.NULL:
                return null;
            case Tag.BOOLEAN:
                return word() != 0;
            case Tag.INTEGER:
                return word();
            case Tag.REAL:
                return Double.longBitsToDouble(word());
            case Tag.TEXT:
                return text();
            case Tag.ARRAY:
                return array(destination);
            case Tag.LIST:
                return list();
            case Tag.MAP:
                return map();
            case Tag.HELD:
                return Handle.adopt(word(), null);
            case Tag.TENSOR:
                return Wrappers.wrap(Handle.adopt(word(), metadata()));
            case Tag.METADATA:
                return metadata();
            default:
                throw new IllegalStateException("unknown tag " + tag);
        }
    }

    private String text() {
        return new String((byte[]) mailbox.read(word(), Kind.BYTE, (int) word()), StandardCharsets.UTF_8);
    }

    private Metadata metadata() {
        long epoch = word();
        int dataType = (int) word();
        int format = (int) word();
        long bytes = word();
        int[] shape = new int[(int) word()];
        for (int axis = 0; axis < shape.length; axis++) {
            shape[axis] = (int) word();
        }
        String[] deviceAndName = text().split("\0", 2);
        return new Metadata(epoch, dataType, format, bytes, shape, deviceAndName[1], deviceAndName[0]);
    }

    private Object array(Object destination) {
        Kind kind = Kind.ofOrdinal(word());
        long location = word();
        int count = (int) word();
        if (destination == null) {
            return mailbox.read(location, kind, count);
        }
        boolean isBuffer = destination instanceof ByteBuffer;
        int room = isBuffer ? ((ByteBuffer) destination).remaining() : Array.getLength(destination);
        if (room != count) {
            throw new MSTensorException("expected a destination of " + count
                + (kind == Kind.BYTE ? " bytes" : " elements") + ", got one of " + room);
        }
        mailbox.read(location, kind, destination, count);
        return destination;
    }

    private List<Object> list() {
        int size = (int) word();
        List<Object> items = new ArrayList<>(size);
        for (int i = 0; i < size; i++) {
            items.add(next(null));
        }
        return items;
    }

    private Map<Object, Object> map() {
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (long left = word(); left > 0; left--) {
            entries.put(next(null), next(null));
        }
        return entries;
    }

    private long word() {
        return words[position++];
    }
}
