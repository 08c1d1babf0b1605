import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.config.CpuBindMode;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import javax.imageio.ImageIO;

/**
 * Takes a picture through a .ms model, with nothing but MindSpore Lite's own API, and checks the result.
 * Usage: Edges edges.ms cpu|gpu OUT.png [IMAGE]
 *
 * <p>edges.ms is a Sobel filter, which MindSpore Lite 2.0.0 converted from ONNX for pictures of 224 by 224.
 */
public final class Edges {
    private Edges() {
    }

    public static void main(String[] arguments) throws IOException {
        BufferedImage picture = arguments.length > 3 ? ImageIO.read(new File(arguments[3])) : paint();
        require(picture != null, "expected a JPEG or PNG, got something else");
        int width = picture.getWidth();
        int height = picture.getHeight();
        int[] pixels = picture.getRGB(0, 0, width, height, null, 0, width);
        float[] rgb = new float[3 * pixels.length];
        for (int i = 0; i < rgb.length; i++) {
            rgb[i] = (pixels[i / 3] >> (16 - 8 * (i % 3)) & 0xff) / 255f;
        }

        MSContext context = new MSContext();
        context.init(2, CpuBindMode.NO_BIND);
        context.addDeviceInfo(arguments[1].equals("gpu") ? DeviceType.DT_GPU : DeviceType.DT_CPU, false);
        Model model = new Model();
        require(model.build(arguments[0], ModelType.MT_MINDIR, context), "the model did not build");
        require(model.resize(model.getInputs(), new int[][] {{1, height, width, 3}}), "the model did not resize");
        MSTensor input = model.getInputByTensorName("picture");
        require(input.setData(rgb) && model.predict(), "the model did not run");
        MSTensor output = model.getOutputByTensorName("edges");
        float[] edges = output.getFloatData();
        System.out.println(arguments[0] + " turned " + Arrays.toString(input.getShape()) + " into "
            + Arrays.toString(output.getShape()) + " on " + model.getProviders());
        model.free();

        BufferedImage drawn = new BufferedImage(width, height, BufferedImage.TYPE_BYTE_GRAY);
        for (int i = 0; i < pixels.length; i++) {
            double expected = sobel(rgb, width, height, i % width, i / width);
            require(Math.abs(edges[i] - expected) < 1e-4, "the model's edges differ from Java's");
            drawn.getRaster().setSample(i % width, i / width, 0, Math.min(255, 510 * edges[i]));
        }
        ImageIO.write(drawn, "png", new File(arguments[2]));
        System.out.println("all " + edges.length + " values match a Sobel filter in Java; see " + arguments[2]);
    }

    private static double sobel(float[] rgb, int width, int height, int x, int y) {
        double across = 0;
        double down = 0;
        for (int row = Math.max(y - 1, 0); row <= Math.min(y + 1, height - 1); row++) {
            for (int column = Math.max(x - 1, 0); column <= Math.min(x + 1, width - 1); column++) {
                int at = 3 * (row * width + column);
                double grey = (rgb[at] + rgb[at + 1] + rgb[at + 2]) / 3;
                across += grey * (column - x) * (row == y ? 2 : 1) / 4;
                down += grey * (row - y) * (column == x ? 2 : 1) / 4;
            }
        }
        return Math.hypot(across, down);
    }

    private static BufferedImage paint() {
        BufferedImage discs = new BufferedImage(640, 480, BufferedImage.TYPE_INT_RGB);
        for (int i = 0; i < 640 * 480; i++) {
            int ring = (int) Math.hypot(i % 640 - 320, i / 640 - 240) / 40;
            discs.setRGB(i % 640, i / 640, ring % 2 == 0 ? 0xffc040 : 0x203080);
        }
        return discs;
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            System.err.println(otherwise);
            System.exit(1);
        }
    }
}
