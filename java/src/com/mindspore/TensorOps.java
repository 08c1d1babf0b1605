package com.mindspore;

import com.mindspore.internal.Calls;

/**
 * The ops of {@link MSTensor}, which is the only subclass. They come in families: {@link ArithmeticOps},
 * {@link MathOps}, {@link LogicOps}, {@link ShapeOps}, {@link ReductionOps}, {@link SequenceOps},
 * {@link LinearAlgebraOps} and {@link NetworkOps}. Each gives new, independent tensors. This class adds assignment.
 *
 * <p>Operands broadcast. A scalar takes the tensor's type if it is of the same kind, so a {@code long} leaves an
 * integer tensor's type as it is. The static forms put the scalar on the left: {@code MSTensor.sub(1, x)}. Negative
 * axes count from the last. A {@code dataType} is a code from {@link com.mindspore.config.DataType}. Bad input throws
 * {@link MSTensorException} at the call, in graph mode too.
 */
public abstract class TensorOps extends NetworkOps {
    TensorOps() {
    }

    /**
     * Writes values, which broadcast, to what an index selects: {@code x[1, 2:] = values} is
     * {@code x.set(values, at(1), from(2))}. Views see the change, and tensors computed earlier do not.
     */
    public void set(MSTensor values, Index... index) {
        assign(Arguments.tensor(values), index);
    }

    /** Writes one number to all that an index selects. */
    public void set(double value, Index... index) {
        assign(value, index);
    }

    /** Writes one integer to all that an index selects. */
    public void set(long value, Index... index) {
        assign(value, index);
    }

    /** Writes one truth value to all that an index selects. */
    public void set(boolean value, Index... index) {
        assign(value, index);
    }

    private void assign(Object values, Index[] index) {
        GraphMode.call(Calls.OPS_ASSIGN, this, Index.items(index), values);
    }
}
