import com.mindspore.Tensors;

/** Forgets 2 GiB of tensors, and makes no garbage that would bring a collection. */
public final class Hoarder {
    public static void main(String[] arguments) throws InterruptedException {
        for (int round = 0; round < 64; round++) {
            Tensors.empty(8 << 20);
            Thread.sleep(5);
        }
    }
}
