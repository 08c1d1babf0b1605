import com.mindspore.MSTensor;
import com.mindspore.Tensors;

/** Keeps one large tensor and forgets 3 GiB of others, while making garbage enough to be collected often. */
public final class Forgetful {
    static volatile byte[] garbage;

    public static void main(String[] arguments) {
        try (MSTensor kept = Tensors.empty(100 << 20)) {
            for (int round = 0; round < 200; round++) {
                Tensors.empty(4 << 20);
                while (Tensors.stats().liveBytes() > kept.size()) {
                    garbage = new byte[1 << 20];
                }
            }
        }
    }
}
