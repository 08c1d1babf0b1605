package com.mindspore;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Kind;
import com.mindspore.internal.Metadata;
import com.mindspore.internal.Values;
import com.mindspore.internal.Wrappers;
import java.io.InvalidObjectException;
import java.io.NotSerializableException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;

/**
 * A tensor on the CPU or a GPU, binary compatible with MindSpore Lite's class of this name. Its ops are listed
 * in {@link TensorOps}, and {@link Tensors} creates tensors.
 *
 * <p>Data is copied in and out, except by {@link #asByteBuffer} and {@link Tensors#wrap}, and any thread may use any
 * tensor. A tensor that was freed, or whose creation was refused, is <em>dead</em>: its {@link #getMSTensorPtr} is 0.
 *
 * <p>The methods that MindSpore Lite has never throw for bad input: they log the cause through
 * {@code java.util.logging} and return null, a dead tensor, false or an empty array. All the others throw
 * {@link MSTensorException}, as does the first use when Python or the device cannot be started.
 *
 * <p>A {@link ByteBuffer} is raw native-order bytes. One that is marked with the other order is refused, except by
 * MindSpore Lite's methods and for types of one byte. A typed buffer, such as a {@link java.nio.FloatBuffer}, is
 * elements in its own order. All of a buffer is used if its capacity is the tensor's size, and otherwise what remains
 * of it. Its position and limit never move.
 *
 * <p>Java serialisation carries a copy of the value with its name and other labels.
 */
public class MSTensor extends TensorOps implements AutoCloseable, Serializable {
    private static final long serialVersionUID = 1L;

    static {
        Wrappers.register(MSTensor::new, value -> value instanceof MSTensor ? ((MSTensor) value).handle : null);
    }

    private final transient Handle handle;

    /** Makes a dead tensor. */
    public MSTensor() {
        this(Handle.NONE);
    }

    /**
     * Makes a second wrapper of a tensor, or a dead tensor if no live wrapper has this number.
     *
     * @param tensorPtr another wrapper's {@link #getMSTensorPtr}
     */
    public MSTensor(long tensorPtr) {
        this(Handle.ofTensor(tensorPtr));
    }

    private MSTensor(Handle handle) {
        this.handle = handle;
    }

    /**
     * Makes a tensor on the default device from raw bytes.
     *
     * @param tensorName any text
     * @param dataType a code from {@link com.mindspore.config.DataType}
     * @param tensorShape up to eight positive lengths
     * @param buffer exactly the tensor's bytes
     * @return the tensor; null for a null argument or an unknown type; a dead tensor for a wrong shape or size
     */
    public static MSTensor createTensor(String tensorName, int dataType, int[] tensorShape, ByteBuffer buffer) {
        return Lite.create(tensorName, dataType, tensorShape, buffer);
    }

    /**
     * As {@link #createTensor(String, int, int[], ByteBuffer)}, from a typed buffer of the tensor's elements.
     *
     * @param tensorName the tensor's name
     * @param dataType the element type
     * @param tensorShape the length of each axis
     * @param buffer exactly the tensor's elements
     * @return the tensor; null for a null argument or an unknown type; a dead tensor for a wrong shape or size
     */
    public static MSTensor createTensor(String tensorName, int dataType, int[] tensorShape, Buffer buffer) {
        return Lite.create(tensorName, dataType, tensorShape, buffer);
    }

    /**
     * Makes a tensor on the default device from Java values.
     *
     * @param tensorName any text
     * @param obj a number, a boolean, a rectangular array of them, boxed or not, or a typed buffer
     * @return the tensor; null for any other object or an empty array; a dead tensor for a ragged array
     */
    public static MSTensor createTensor(String tensorName, Object obj) {
        return Lite.create(tensorName, obj);
    }

    /** {@return the length of each axis} */
    public int[] getShape() {
        return handle.metadata().shape();
    }

    /** {@return a code from {@link com.mindspore.config.DataType}, or 0 if dead} */
    public int getDataType() {
        return handle.metadata().dataType;
    }

    /**
     * Tells the type of the elements.
     *
     * @return the type in which they are stored
     * @throws TensorStateException if the tensor is dead
     */
    public ElementType elementType() {
        return ElementType.of(liveMetadata().dataType);
    }

    /**
     * Tells where the value lies.
     *
     * @return the kind of device; {@link #device} also names the adapter
     * @throws TensorStateException if the tensor is dead
     */
    public Device deviceKind() {
        return liveMetadata().device.startsWith("gpu") ? Device.GPU : Device.CPU;
    }

    /** {@return the size in bytes} */
    public long size() {
        return handle.metadata().bytes;
    }

    /** {@return the number of elements, or {@link Integer#MAX_VALUE} if there are more} */
    public int elementsNum() {
        return (int) Math.min(handle.metadata().elements, Integer.MAX_VALUE);
    }

    /** {@return the name, or null if dead} */
    public String tensorName() {
        return handle.metadata().name;
    }

    /** {@return a number that no other tensor ever has, or 0 if dead} It is not an address. */
    public long getMSTensorPtr() {
        return handle.pointer();
    }

    /** {@return {@code "cpu"}, or {@code "gpu"} and then the adapter's name} */
    public String device() {
        return liveMetadata().device;
    }

    /** {@return the order of the axes; a rank-4 tensor is NCHW unless converted} */
    public Format getFormat() {
        return Format.ofCode(liveMetadata().format);
    }

    /** {@return whether the tensor has a value, which a result in graph mode does not} */
    public boolean isConcrete() {
        return Bridge.call(Calls.ASKING_FLAG, handle, "is_concrete");
    }

    /** {@return whether the tensor was made as zeros and has not been written since} */
    public boolean isZero() {
        return Bridge.call(Calls.ASKING_FLAG, handle, "is_zero");
    }

    /** {@return whether this is the placeholder that {@link Tensors#none} makes} */
    public boolean isNone() {
        return Bridge.call(Calls.ASKING_FLAG, handle, "is_none");
    }

    /** {@return whether {@link Tensors#parameter} made this tensor} */
    public boolean isParameter() {
        return Bridge.call(Calls.ASKING_FLAG, handle, "is_parameter");
    }

    /** {@return whether a parameter is trained} */
    public boolean requiresGrad() {
        return Bridge.call(Calls.ASKING_FLAG, handle, "requires_grad");
    }

    /**
     * Freezes a parameter, whose gradient is then zeros, or lets it be trained again.
     *
     * @param requiresGrad false to freeze the tensor
     */
    public void setRequiresGrad(boolean requiresGrad) {
        Bridge.call(Calls.ASKING_SET_REQUIRES_GRAD, handle, requiresGrad);
    }

    /** {@return one parameter for the whole tensor, one for each index along an axis, or none if not quantised} */
    public List<QuantParam> getQuantParams() {
        return QuantParam.ofFields(Bridge.call(Calls.ASKING_QUANT_PARAMS, handle));
    }

    /** {@return the axis that the quantisation parameters lie along, if there are several} */
    public OptionalInt getQuantAxis() {
        Long axis = Bridge.call(Calls.ASKING_QUANT_AXIS, handle);
        return axis == null ? OptionalInt.empty() : OptionalInt.of(axis.intValue());
    }

    /**
     * {@return the one element, of any type}
     *
     * @throws MSTensorException unless the tensor has one element
     */
    public double doubleValue() {
        return Values.item(Calls.ASKING_AS_FLOAT, handle);
    }

    /**
     * {@return the one element of an integer or bool tensor, exactly}
     *
     * @throws MSTensorException unless the tensor has one integer or bool element
     */
    public long longValue() {
        return Values.item(Calls.ASKING_AS_LONG, handle);
    }

    /**
     * {@return whether the one element is true, or not zero}
     *
     * @throws MSTensorException unless the tensor has one element
     */
    public boolean booleanValue() {
        return Values.item(Calls.ASKING_AS_BOOL, handle);
    }

    /**
     * Reads the elements, of any real type, as floats.
     *
     * @return a new array in row-major order
     * @throws MSTensorException if the tensor is dead or has no value
     */
    public float[] toFloatArray() {
        return (float[]) Values.convert(handle, Kind.FLOAT);
    }

    /**
     * Reads the elements, of any real type, as doubles.
     *
     * @return a new array in row-major order
     * @throws MSTensorException if the tensor is dead or has no value
     */
    public double[] toDoubleArray() {
        return (double[]) Values.convert(handle, Kind.DOUBLE);
    }

    /**
     * Reads the elements of any integer or bool tensor, exactly.
     *
     * @return a new array in row-major order
     * @throws TensorArgumentException for floats, or an element that an int cannot hold
     */
    public int[] toIntArray() {
        return (int[]) Values.convert(handle, Kind.INT);
    }

    /**
     * Reads the elements of any integer or bool tensor, exactly.
     *
     * @return a new array in row-major order
     * @throws TensorArgumentException for floats, or an element that a long cannot hold
     */
    public long[] toLongArray() {
        return (long[]) Values.convert(handle, Kind.LONG);
    }

    /**
     * Reads the raw bytes, of any type.
     *
     * @return a new array of {@link #size} bytes in native order
     * @throws MSTensorException if the tensor is dead or has no value
     */
    public byte[] toByteArray() {
        return (byte[]) Values.convert(handle, Kind.BYTE);
    }

    /** {@return a float[] for float32 and float16, an int[] for int32, a long[] for int64, else the bytes} */
    public Object getData() {
        int dataType = getDataType();
        Kind kind = dataType == DataType.kNumberTypeFloat16 ? Kind.FLOAT : Kind.ofDataType(dataType);
        boolean isTyped = kind == Kind.FLOAT || kind == Kind.INT || kind == Kind.LONG;
        Object data = Lite.read("getData", handle, isTyped ? kind : Kind.BYTE);
        return data == null ? new byte[0] : data;
    }

    /** {@return the raw bytes, of any type} */
    public byte[] getByteData() {
        byte[] data = (byte[]) Lite.read("getByteData", handle, Kind.BYTE);
        return data == null ? new byte[0] : data;
    }

    /** {@return the elements of a float32 or float16 tensor, else an empty array} */
    public float[] getFloatData() {
        float[] data = (float[]) Lite.read("getFloatData", handle, Kind.FLOAT);
        return data == null ? new float[0] : data;
    }

    /** {@return the elements of an int32 tensor, else an empty array} */
    public int[] getIntData() {
        int[] data = (int[]) Lite.read("getIntData", handle, Kind.INT);
        return data == null ? new int[0] : data;
    }

    /** {@return the elements of an int64 tensor, else an empty array} */
    public long[] getLongData() {
        long[] data = (long[]) Lite.read("getLongData", handle, Kind.LONG);
        return data == null ? new long[0] : data;
    }

    /**
     * {@return the elements of a float64 tensor} Any other type throws.
     *
     * @throws MSTensorException for another type
     */
    public double[] getDoubleData() {
        return (double[]) Values.read(handle, Kind.DOUBLE);
    }

    /**
     * {@return the elements of a bool tensor} Any other type throws.
     *
     * @throws MSTensorException for another type
     */
    public boolean[] getBooleanData() {
        return (boolean[]) Values.read(handle, Kind.BOOLEAN);
    }

    /**
     * {@return a direct, native-order buffer over a {@code cpu} tensor's own memory, with no copy} Writes to it show in
     * the tensor. It stays valid whatever is freed, and keeps the old value when {@code setData} or a model's {@code
     * predict} gives the tensor a new one.
     *
     * @throws MSTensorException if the tensor is dead or is not on {@code cpu}
     */
    public ByteBuffer asByteBuffer() {
        return Values.lend(handle);
    }

    /**
     * Copies the raw bytes into a writable buffer of the tensor's size.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(ByteBuffer destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies the elements into a writable typed buffer, under the rules for an array of that type.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(Buffer destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies the raw bytes into an array of {@link #size} bytes.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(byte[] destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies a float32 or float16 tensor into an array of {@link #elementsNum} elements.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(float[] destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies a float64 tensor into an array of {@link #elementsNum} elements.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(double[] destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies an int32 tensor into an array of {@link #elementsNum} elements.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(int[] destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies an int64 tensor into an array of {@link #elementsNum} elements.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(long[] destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Copies a bool tensor into an array of {@link #elementsNum} elements.
     *
     * @param destination where the elements go
     * @throws MSTensorException for another type or length, or if the tensor is dead
     */
    public void copyTo(boolean[] destination) {
        Values.readInto(handle, destination);
    }

    /**
     * Replaces the value, as {@code setData} does, but throws where that returns false.
     *
     * @param source a {@link ByteBuffer} of the raw bytes, or a typed buffer of the elements
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(Buffer source) {
        Values.checkOrder(source, getDataType());
        Values.write(handle, source);
    }

    /**
     * Replaces the raw bytes, as {@code setData} does, but throws where that returns false.
     *
     * @param source {@link #size} bytes
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(byte[] source) {
        Values.write(handle, source);
    }

    /**
     * Replaces a float32 or float16 tensor's elements, as {@code setData} does, but throws where that returns false.
     *
     * @param source {@link #elementsNum} elements
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(float[] source) {
        Values.write(handle, source);
    }

    /**
     * Replaces a float64 tensor's elements, as {@code setData} does, but throws where that returns false.
     *
     * @param source {@link #elementsNum} elements
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(double[] source) {
        Values.write(handle, source);
    }

    /**
     * Replaces an int32 tensor's elements, as {@code setData} does, but throws where that returns false.
     *
     * @param source {@link #elementsNum} elements
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(int[] source) {
        Values.write(handle, source);
    }

    /**
     * Replaces an int64 tensor's elements, as {@code setData} does, but throws where that returns false.
     *
     * @param source {@link #elementsNum} elements
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(long[] source) {
        Values.write(handle, source);
    }

    /**
     * Replaces a bool tensor's elements, as {@code setData} does, but throws where that returns false.
     *
     * @param source {@link #elementsNum} elements
     * @throws TensorArgumentException for another type or length, which changes nothing
     */
    public void copyFrom(boolean[] source) {
        Values.write(handle, source);
    }

    /**
     * Replaces the raw bytes. Returns false, and changes nothing, if the size is wrong.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(ByteBuffer data) {
        return Lite.write(handle, data);
    }

    /**
     * Replaces the elements with a typed buffer's. Returns false for another type or length.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(Buffer data) {
        return Lite.write(handle, data);
    }

    /**
     * Replaces the raw bytes. Returns false, and changes nothing, if the size is wrong.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(byte[] data) {
        return Lite.write(handle, data);
    }

    /**
     * Replaces a float32 or float16 tensor's elements. Returns false for another type or length.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(float[] data) {
        return Lite.write(handle, data);
    }

    /**
     * Replaces an int32 tensor's elements. Returns false for another type or length.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(int[] data) {
        return Lite.write(handle, data);
    }

    /**
     * Replaces an int64 tensor's elements. Returns false for another type or length.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(long[] data) {
        return Lite.write(handle, data);
    }

    /**
     * Replaces a float64 tensor's elements and returns true. Another type or length throws.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(double[] data) {
        Values.write(handle, data);
        return true;
    }

    /**
     * Replaces a bool tensor's elements and returns true. Another type or length throws.
     *
     * @param data the new value, in row-major order
     * @return whether the value was replaced
     */
    public boolean setData(boolean[] data) {
        Values.write(handle, data);
        return true;
    }

    /**
     * Changes the shape in place, cutting the elements off or adding zeros. Returns false for an invalid shape.
     *
     * @param tensorShape the length of each axis
     * @return whether the shape was changed
     */
    public boolean setShape(int[] tensorShape) {
        return Lite.setShape(handle, tensorShape);
    }

    /**
     * Changes the shape in place, as {@link #setShape} does, but throws where that returns false.
     *
     * @param shape the new lengths; elements are cut off, or zeros are added
     * @throws TensorArgumentException for an invalid shape, which changes nothing
     */
    public void resize(int... shape) {
        Bridge.call(Calls.TENSOR_SET_SHAPE, handle, Arguments.shape(shape));
    }

    /**
     * Writes values, which broadcast, to what an index selects: {@code x[1, 2:] = values} is {@code x.set(values,
     * at(1), from(2))}. Views and slices see the change, and tensors computed earlier do not.
     *
     * @param values the values to write
     * @param index an item for each of the first axes
     * @throws MSTensorException if the index or the values do not fit the tensor
     */
    public void set(MSTensor values, Index... index) {
        assign(Arguments.tensor(values), index);
    }

    /**
     * Writes one number to all that an index selects.
     *
     * @param value the value to write
     * @param index an item for each of the first axes
     * @throws MSTensorException if the index or the values do not fit the tensor
     */
    public void set(double value, Index... index) {
        assign(value, index);
    }

    /**
     * Writes one integer to all that an index selects.
     *
     * @param value the value to write
     * @param index an item for each of the first axes
     * @throws MSTensorException if the index or the values do not fit the tensor
     */
    public void set(long value, Index... index) {
        assign(value, index);
    }

    /**
     * Writes one truth value to all that an index selects.
     *
     * @param value the value to write
     * @param index an item for each of the first axes
     * @throws MSTensorException if the index or the values do not fit the tensor
     */
    public void set(boolean value, Index... index) {
        assign(value, index);
    }

    private void assign(Object values, Index[] index) {
        GraphMode.call(Calls.OPS_ASSIGN, this, Index.items(index), values);
    }

    /**
     * {@return a view of the same memory in another shape, in which one length may be -1}
     *
     * @param shape the length of each axis
     * @throws MSTensorException if the shape has another number of elements
     */
    public MSTensor reshape(int... shape) {
        return Bridge.call(Calls.TENSOR_RESHAPE, handle, Bridge.tuple(shape));
    }

    /** {@return a view of the same memory with one axis} */
    public MSTensor flatten() {
        return reshape(-1);
    }

    /**
     * {@return an independent tensor with the axes of this rank-4 tensor in the given order}
     *
     * @param format the layout of the result
     * @throws MSTensorException if the tensor does not have four axes
     */
    public MSTensor convertLayout(Format format) {
        return GraphMode.call(Calls.OPS_CONVERT_LAYOUT, handle, format == null ? null : format.name());
    }

    /**
     * Copies the value to a device.
     *
     * @param device where the copy is to lie
     * @return an independent tensor
     * @throws TensorStateException if the tensor is dead, or there is no such device
     */
    public MSTensor to(Device device) {
        return to(Arguments.name(device));
    }

    /**
     * {@return an independent tensor with the same value on {@code "cpu"} or {@code "gpu"}}
     *
     * @param device where the result is to lie
     * @throws MSTensorException if the tensor is dead, or there is no such device
     */
    public MSTensor to(String device) {
        // Like other single ops, it serves a thread that is interrupted already.
        boolean canStop = "cpu".equals(device) && Values.mayWait(handle) && !Thread.currentThread().isInterrupted();
        return canStop ? GraphMode.callInterruptibly(Calls.OPS_TO, handle, device)
            : GraphMode.call(Calls.OPS_TO, handle, device);
    }

    /**
     * Copies the tensor. The two share their memory until either is written.
     *
     * @return a tensor with this value, which later writes to this one do not change
     */
    public MSTensor copy() {
        return GraphMode.call(Calls.OPS_COPY, handle);
    }

    /**
     * Selects what lies at a position on the first axis, then the second, and so on.
     *
     * @param positions one for each of the first axes; a negative one counts from the end
     * @return a view of those elements, or a copy if it is one element
     * @throws MSTensorException if the index does not fit the tensor
     */
    public MSTensor get(int... positions) {
        Index[] index = new Index[Arguments.required(positions, "positions").length];
        Arrays.setAll(index, axis -> Index.at(positions[axis]));
        return get(index);
    }

    /**
     * Selects elements by positions, slices, masks and the like, as in NumPy.
     *
     * @param index an item for each of the first axes
     * @return a view of those elements, or a copy if the index has an array or a mask or selects one element
     * @throws MSTensorException if the index does not fit the tensor
     */
    public MSTensor get(Index... index) {
        return GraphMode.call(Calls.OPS_INDEX, handle, Index.items(index));
    }

    /** {@return a new tensor with this one's value, computing it if need be} This one stays as it is. */
    public MSTensor evaluate() {
        return Output.evaluate(List.of(this)).get(0);
    }

    /**
     * Quantises floats to 2 to 16 bits, with one parameter that covers their range and 0.
     *
     * @param numBits the width of the integers, from 2 to 16
     * @return a new tensor of integer codes that carries its parameters
     * @throws MSTensorException if the tensor is not of a float type, or a parameter is out of range
     */
    public MSTensor quantize(int numBits) {
        return GraphMode.call(Calls.OPS_QUANTIZE_CALIBRATED, handle, numBits, null);
    }

    /**
     * Quantises floats to 2 to 16 bits, with a calibrated parameter for each index along an axis.
     *
     * @param numBits the width of the integers, from 2 to 16
     * @param axis the axis that has a parameter for each index
     * @return a new tensor of integer codes that carries its parameters
     * @throws MSTensorException if the tensor is not of a float type, or a parameter is out of range
     */
    public MSTensor quantize(int numBits, int axis) {
        return GraphMode.call(Calls.OPS_QUANTIZE_CALIBRATED, handle, numBits, axis);
    }

    /**
     * Returns {@code clamp(round(this / scale) + zeroPoint)}, in int8 up to 8 bits and in int16 above.
     *
     * @param param the scale, zero point and width
     * @return a new tensor of integer codes that carries its parameters
     * @throws MSTensorException if the tensor is not of a float type, or a parameter is out of range
     */
    public MSTensor quantize(QuantParam param) {
        return GraphMode.call(Calls.OPS_QUANTIZE, handle, QuantParam.fieldsOf(Arrays.asList(param)), null);
    }

    /**
     * Quantises floats with one parameter for each index along an axis.
     *
     * @param params the scale, zero point and width for each index
     * @param axis the axis that has a parameter for each index
     * @return a new tensor of integer codes that carries its parameters
     * @throws MSTensorException if the tensor is not of a float type, or a parameter is out of range
     */
    public MSTensor quantize(List<QuantParam> params, int axis) {
        return GraphMode.call(Calls.OPS_QUANTIZE, handle, QuantParam.fieldsOf(params), axis);
    }

    /**
     * {@return a quantised tensor as the float32 values {@code (this - zeroPoint) * scale}}
     *
     * @throws MSTensorException if the tensor is not quantised
     */
    public MSTensor dequantize() {
        return GraphMode.call(Calls.OPS_DEQUANTIZE, handle);
    }

    /** Returns the shape, the type and the rows, of which a large tensor shows only the edges. It never throws. */
    @Override
    public String toString() {
        try {
            return handle.metadata() == Metadata.DEAD ? "Tensor(<freed>)" : Bridge.call(Calls.ASKING_TEXT, handle);
        } catch (MSTensorException e) {
            return "Tensor(<unreadable: " + e.getMessage() + ">)";
        }
    }

    /**
     * Gives the memory back now, and kills every wrapper and view of this tensor. Freeing a view leaves its owner
     * whole, and freeing twice does nothing.
     */
    public void free() {
        handle.free();
    }

    /** The same as {@link #free}. */
    @Override
    public void close() {
        free();
    }

    /**
     * Stands in for the tensor in a stream.
     *
     * @return a copy of the value and its labels
     * @throws NotSerializableException if the tensor is dead, unevaluated or too large
     */
    private Object writeReplace() throws NotSerializableException {
        return new SerialTensor(handle);
    }

    /**
     * Only a subclass gets here, since it does not inherit {@code writeReplace}.
     *
     * @param out the stream
     * @throws NotSerializableException always
     */
    private void writeObject(ObjectOutputStream out) throws NotSerializableException {
        throw new NotSerializableException("expected an MSTensor, got its subclass " + getClass().getName());
    }

    /**
     * No stream of ours names this class.
     *
     * @param in the stream
     * @throws InvalidObjectException always
     */
    private void readObject(ObjectInputStream in) throws InvalidObjectException {
        throw new InvalidObjectException("expected a serialised tensor, got a bare " + getClass().getName());
    }

    private Metadata liveMetadata() {
        Metadata metadata = handle.metadata();
        if (metadata == Metadata.DEAD) {
            throw Handle.freed();
        }
        return metadata;
    }
}
