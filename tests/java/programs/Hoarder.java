import com.mindspore.Tensors;

/** Forgets 2 GiB of tensors, and makes no garbage that would bring a collection. */
public final class Hoarder {
    public static void main(String[] arguments) throws InterruptedException {
        long most = 0;
        for (int round = 0; round < 64; round++) {
            Tensors.empty(8 << 20);
            Thread.sleep(5);
            most = Math.max(most, Tensors.stats().liveBytes());
        }
        System.out.println("most MiB: " + (most >> 20));
    }
}
