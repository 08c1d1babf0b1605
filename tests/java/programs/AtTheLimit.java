import com.mindspore.Device;
import com.mindspore.MSTensor;
import com.mindspore.TensorMemoryException;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;

/** Reaches limits of 64 MiB, and then needs their room again. */
public final class AtTheLimit {
    @SuppressWarnings("try")
    public static void main(String[] arguments) {
        for (int length : new int[] {4096, 1 << 20}) {
            try (TensorScope scope = TensorScope.open()) {
                for (int i = 0; i < 5000; i++) {
                    Tensors.of(new float[length]);
                }
            } catch (TensorMemoryException e) {
                try (MSTensor most = Tensors.empty(14 << 20)) {
                    System.out.println("full, then " + Tensors.stats().liveTensors() + " tensor");
                }
            }
        }
        for (Device device : Device.values()) {
            try (MSTensor x = Tensors.ones(6 << 20).to(device)) {
                for (int i = 0; i < 4; i++) {
                    x.neg(); // Two of these do not fit beside x.
                }
                System.out.println("forgot 4 on " + x.deviceKind());
            }
        }
        System.out.println(Tensors.stats());
    }
}
