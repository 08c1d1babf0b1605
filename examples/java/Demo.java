import com.mindspore.Format;
import com.mindspore.MSTensor;
import com.mindspore.TensorScope;
import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.Supplier;
import javax.imageio.ImageIO;

/** Puts a picture on the GPU as NCHW, converts it to NHWC there, reads it back and checks it. Usage: Demo [IMAGE] */
public final class Demo {
    private Demo() {
    }

    public static void main(String[] arguments) {
        BufferedImage picture;
        try {
            picture = arguments.length > 0 ? read(new File(arguments[0])) : paint();
        } catch (IOException e) {
            System.err.println("Could not read " + String.join(" ", arguments) + ": " + e.getMessage());
            System.exit(1);
            return;
        }
        int width = picture.getWidth();
        int height = picture.getHeight();
        int[] pixels = picture.getRGB(0, 0, width, height, null, 0, width);
        float[][][][] planes = new float[1][3][height][width];
        for (int i = 0; i < 3 * pixels.length; i++) {
            planes[0][i % 3][i / 3 / width][i / 3 % width] = sample(pixels, i);
        }

        try (MSTensor first = timed("start Python and the device", () -> MSTensor.createTensor("", 0f).to("gpu"))) {
            System.out.println("device: " + first.device());
        }
        for (String round : new String[] {"first round, which compiles the kernel", "second round"}) {
            System.out.println(round);
            float[] interleaved = roundTrip(planes);
            for (int i = 0; i < 3 * pixels.length; i++) {
                if (interleaved[i] != sample(pixels, i)) {
                    throw new AssertionError("value " + i + " is " + interleaved[i] + ", not " + sample(pixels, i));
                }
            }
        }
        System.out.println("all " + 3 * pixels.length + " values match the picture");
    }

    @SuppressWarnings("try") // The scope works without being named.
    private static float[] roundTrip(float[][][][] planes) {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor nchw = timed("  create", () -> MSTensor.createTensor("picture", planes).to("gpu"));
            MSTensor nhwc = timed("  convertLayout", () -> nchw.convertLayout(Format.NHWC));
            float[] values = timed("  wait and read back", nhwc::getFloatData);
            System.out.println("  " + Arrays.toString(nchw.getShape()) + " became " + Arrays.toString(nhwc.getShape()));
            return values;
        }
    }

    /** Returns value {@code i} of the picture's red, green and blue values, pixel after pixel. */
    private static float sample(int[] pixels, int i) {
        return (pixels[i / 3] >> (16 - 8 * (i % 3)) & 0xff) / 255f;
    }

    private static BufferedImage read(File file) throws IOException {
        BufferedImage picture = ImageIO.read(file);
        if (picture == null) {
            throw new IOException("expected a JPEG or PNG, got something else");
        }
        return picture;
    }

    /** Makes a PNG of coloured rings, and decodes it as a file would be. */
    private static BufferedImage paint() throws IOException {
        BufferedImage rings = new BufferedImage(640, 480, BufferedImage.TYPE_INT_RGB);
        for (int y = 0; y < 480; y++) {
            for (int x = 0; x < 640; x++) {
                int ring = (int) (4 * Math.hypot(x - 320, y - 240)) & 0xff;
                rings.setRGB(x, y, x * 255 / 639 << 16 | ring << 8 | y * 255 / 479);
            }
        }
        ByteArrayOutputStream png = new ByteArrayOutputStream();
        ImageIO.write(rings, "png", png);
        return ImageIO.read(new ByteArrayInputStream(png.toByteArray()));
    }

    private static <T> T timed(String step, Supplier<T> work) {
        long start = System.nanoTime();
        T result = work.get();
        System.out.printf("%-30s %8.1f ms%n", step, (System.nanoTime() - start) / 1e6);
        return result;
    }
}
