package com.mindspore;

import java.util.Arrays;

/**
 * One item of an index, for {@link MSTensor#get(Index...)} and {@link MSTensor#set(MSTensor, Index...)}. Negative
 * positions count from the end, and slices are cut to the axis. NumPy's {@code t[1, 2:, ..., ::-1, None]} is
 * {@code t.get(at(1), from(2), ellipsis(), all().step(-1), newAxis())}.
 */
public final class Index {
    /** A position, an array or a tensor, a slice's start, stop and step, text for the ellipsis, or null for an axis. */
    private final Object item;

    private Index(Object item) {
        this.item = item;
    }

    /**
     * Picks one position, and removes the axis.
     *
     * @param position the position on the axis
     * @return an item of an index
     */
    public static Index at(int position) {
        return new Index(position);
    }

    /**
     * Picks by a tensor of integer positions, or by a mask of bools, as NumPy does.
     *
     * @param positionsOrMask integer positions, or a bool mask
     * @return an item of an index
     */
    public static Index of(MSTensor positionsOrMask) {
        return new Index(Arguments.tensor(positionsOrMask));
    }

    /**
     * Picks several positions, in this order.
     *
     * @param positions positions on the axis
     * @return an item of an index
     */
    public static Index of(int... positions) {
        return new Index(Arguments.required(positions, "positions").clone());
    }

    /**
     * Slices from {@code start} up to, but not including, {@code stop}.
     *
     * @param start the first position
     * @param stop the position after the last
     * @return an item of an index
     */
    public static Index slice(int start, int stop) {
        return between(start, stop);
    }

    /**
     * Slices from {@code start} to the end.
     *
     * @param start the first position
     * @return an item of an index
     */
    public static Index from(int start) {
        return between(start, null);
    }

    /**
     * Slices from the beginning up to, but not including, {@code stop}.
     *
     * @param stop the position after the last
     * @return an item of an index
     */
    public static Index until(int stop) {
        return between(null, stop);
    }

    /**
     * Slices the whole axis.
     *
     * @return an item of an index
     */
    public static Index all() {
        return between(null, null);
    }

    /**
     * Stands for all the axes that the other items leave.
     *
     * @return an item of an index
     */
    public static Index ellipsis() {
        return new Index("...");
    }

    /**
     * Inserts an axis of length 1.
     *
     * @return an item of an index
     */
    public static Index newAxis() {
        return new Index(null);
    }

    /**
     * {@return this slice with another step} A negative one walks backwards.
     *
     * @param step the distance between two positions
     * @throws TensorArgumentException if this item is not a slice
     */
    public Index step(int step) {
        if (!(item instanceof Integer[])) {
            Object found = item instanceof MSTensor || item instanceof int[] ? "several positions" : item;
            throw new TensorArgumentException("expected a slice to take a step, got "
                + (item == null ? "a new axis" : found));
        }
        Integer[] slice = Arrays.copyOf((Integer[]) item, 3);
        slice[2] = step;
        return new Index(slice);
    }

    /** Returns an index as Python takes it. */
    static Object items(Index[] index) {
        Object[] items = new Object[Arguments.required(index, "an index").length];
        Arrays.setAll(items, at -> Arguments.required(index[at], "an index").item);
        return items;
    }

    private static Index between(Integer start, Integer stop) {
        return new Index(new Integer[] {start, stop});
    }
}
