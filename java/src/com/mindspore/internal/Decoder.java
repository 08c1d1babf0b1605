package com.mindspore.internal;

import java.math.BigInteger;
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
            case Protocol.NULL:
                return null;
            case Protocol.BOOLEAN:
                return word() != 0;
            case Protocol.INTEGER:
                return word();
            case Protocol.REAL:
                return Double.longBitsToDouble(word());
            case Protocol.TEXT:
                return text();
            case Protocol.BIG_INTEGER:
                return new BigInteger(text(), 16);
            case Protocol.ARRAY:
                Kind kind = Kind.ofOrdinal(word());
                return mailbox.read(word(), kind, (int) word(), destination);
            case Protocol.LIST:
                return list();
            case Protocol.MAP:
                return map();
            case Protocol.OBJECT:
                return Handle.adopt(word(), word(), null);
            case Protocol.TENSOR:
                return Wrappers.wrap(Handle.adopt(word(), word(), metadata()));
            case Protocol.METADATA:
                return metadata();
            default:
                throw new IllegalStateException("unknown tag " + tag);
        }
    }

    private String text() {
        return mailbox.text(word(), (int) word()).toString();
    }

    private Metadata metadata() {
        long epoch = word();
        int dataType = (int) word();
        int format = (int) word();
        int[] shape = new int[(int) word()];
        for (int axis = 0; axis < shape.length; axis++) {
            shape[axis] = (int) word();
        }
        String[] deviceAndName = text().split("\0", 2);
        return new Metadata(epoch, dataType, format, shape, deviceAndName[1], deviceAndName[0]);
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
