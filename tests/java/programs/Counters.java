import com.mindspore.MSTensor;
import com.mindspore.Stats;
import com.mindspore.Tensors;

/** Prints the live tensors and their elements at each step of a tensor's life, for a size of each way to keep one. */
public final class Counters {
    public static void main(String[] arguments) throws InterruptedException {
        for (int count : new int[] {4, 1000, 100_000}) {
            MSTensor tensor = MSTensor.createTensor("x", new float[count]);
            show(count);
            MSTensor result = tensor.neg();
            show(count);
            result.free();
            show(count);
            tensor.free();
            MSTensor.createTensor("freed", new float[count]).free();
            show(count);
            MSTensor.createTensor("forgotten", new float[count]).getMSTensorPtr();
            for (int tries = 0; tries < 100 && Tensors.stats().liveTensors() > 0; tries++) {
                System.gc();
            }
            show(count);
            System.out.println();
        }
    }

    private static void show(int count) {
        Stats stats = Tensors.stats();
        System.out.print(stats.liveTensors() + "/" + stats.liveBytes() / (double) (Float.BYTES * count) + " ");
    }
}
