import com.mindspore.MSTensor;
import com.mindspore.Tensors;
import com.mindspore.config.DataType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Uses buffers whose order cannot matter, and then, twice, one that is marked with the wrong order. */
public final class ByteOrders {
    public static void main(String[] arguments) {
        MSTensor one = Tensors.ones(1);
        one.copyTo(ByteBuffer.allocateDirect(4).order(ByteOrder.nativeOrder()));
        one.copyTo(ByteBuffer.allocateDirect(4).asFloatBuffer());
        MSTensor.createTensor("bytes", DataType.kNumberTypeUInt8, new int[] {4}, ByteBuffer.allocateDirect(4));
        System.err.println("so far so good");
        ByteBuffer marked = ByteBuffer.allocateDirect(4);
        marked.put(one.getByteData()).flip();
        one.setData(marked);
        one.setData(marked);
        System.out.println(marked.order(ByteOrder.nativeOrder()).getFloat(0));
    }
}
