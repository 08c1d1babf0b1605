package com.mindspore;

import java.util.List;
import java.util.stream.Collectors;

/** How integers stand for real numbers: {@code real = (quantised - zeroPoint) * scale}. */
public final class QuantParam {
    private final int numBits;
    private final int zeroPoint;
    private final double scale;

    /**
     * Makes a parameter. {@link MSTensor#quantize(QuantParam)} refuses one whose values are out of range.
     *
     * @param numBits the width of the integers, from 2 to 16
     * @param zeroPoint the integer that stands for 0
     * @param scale the real distance between two neighbouring integers
     */
    public QuantParam(int numBits, int zeroPoint, double scale) {
        this.numBits = numBits;
        this.zeroPoint = zeroPoint;
        this.scale = scale;
    }

    static List<QuantParam> ofFields(List<List<Number>> fields) {
        return fields.stream()
            .map(each -> new QuantParam(each.get(0).intValue(), each.get(1).intValue(), each.get(2).doubleValue()))
            .collect(Collectors.toUnmodifiableList());
    }

    static List<List<Number>> fieldsOf(List<QuantParam> params) {
        return Arguments.required(params, "a list of QuantParams").stream()
            .map(each -> Arguments.required(each, "a QuantParam").fields())
            .collect(Collectors.toList());
    }

    /** {@return the width of the signed integers, from 2 to 16} */
    public int numBits() {
        return numBits;
    }

    /** {@return the integer that stands for 0} */
    public int zeroPoint() {
        return zeroPoint;
    }

    /** {@return the real distance between two neighbouring integers} */
    public double scale() {
        return scale;
    }

    private List<Number> fields() {
        return List.of(numBits, zeroPoint, scale);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof QuantParam && fields().equals(((QuantParam) other).fields());
    }

    @Override
    public int hashCode() {
        return fields().hashCode();
    }

    @Override
    public String toString() {
        return "QuantParam(numBits=" + numBits + ", zeroPoint=" + zeroPoint + ", scale=" + scale + ")";
    }
}
