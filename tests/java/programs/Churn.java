import com.mindspore.MSTensor;
import com.mindspore.config.DataType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Makes, reads and frees 1,000 tensors of 4.9 MB, and prints by how many megabytes the process grew at most. */
public final class Churn {
    public static void main(String[] arguments) throws IOException {
        ByteBuffer frame = ByteBuffer.allocateDirect(3 * 640 * 640 * Float.BYTES).order(ByteOrder.nativeOrder());
        long before = 0;
        for (int round = 0; round <= 1000; round++) {
            int[] shape = {1, 3, 640, 640};
            try (MSTensor tensor = MSTensor.createTensor("frame", DataType.kNumberTypeFloat32, shape, frame)) {
                tensor.copyTo(frame);
            }
            before = round == 0 ? ProcessStatus.of("VmRSS") : before;
        }
        System.out.println((ProcessStatus.of("VmHWM") - before) / 1024);
    }
}
