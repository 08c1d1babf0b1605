import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.internal.Bridge;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Runs out of what its argument names, and prints what it was told and whether tensors then work. */
public final class Exhaustion {
    private static final int ELEMENTS = 4 << 20;
    private static final int RLIMIT_AS = 9;

    public static void main(String[] arguments) throws IOException {
        float[] values = new float[ELEMENTS];
        values[7] = 42;
        MSTensor source = MSTensor.createTensor("source", values);
        if (arguments[0].equals("heap")) {
            fillHeap(source);
        } else {
            fillProcess(source);
        }
        System.out.println("then " + MSTensor.createTensor("after", source.getFloatData()).getFloatData()[7]);
    }

    private static void fillHeap(MSTensor source) {
        List<float[]> copies = new ArrayList<>();
        try {
            while (true) {
                copies.add(source.getFloatData());
            }
        } catch (OutOfMemoryError e) {
            copies.clear();
            System.out.println(e.getMessage());
        }
    }

    private static void fillProcess(MSTensor source) throws IOException {
        source.add(0).getFloatData();
        long cap = (ProcessStatus.of("VmSize") << 10) + (400L << 20);
        Bridge.call("resource:setrlimit", RLIMIT_AS, List.of(cap, cap));
        List<MSTensor> copies = new ArrayList<>();
        try {
            while (copies.size() < 100) {
                copies.add(source.add(0));
            }
        } catch (MSTensorException e) {
            System.out.println(e.getMessage());
        }
        copies.forEach(MSTensor::free);
    }
}
