import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.Model;
import com.mindspore.vision.Batch;
import com.mindspore.vision.Detection;
import com.mindspore.vision.Picture;
import com.mindspore.vision.Vision;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Locale;
import javax.imageio.ImageIO;

/** Finds objects in a picture with a YOLO model of 640 by 640, prints them, and draws them into a new PNG file. */
public final class Detect {
    private Detect() {
    }

    public static void main(String[] arguments) {
        if (arguments.length != 3) {
            System.err.println("Usage: Detect MODEL.onnx IMAGE NEW.png");
            System.exit(2);
        }
        try {
            detect(Path.of(arguments[0]), Picture.of(Path.of(arguments[1])), Path.of(arguments[2]));
        } catch (MSTensorException | IOException e) {
            System.err.println(e);
            System.exit(1);
        }
    }

    private static void detect(Path modelFile, Picture picture, Path annotated) throws IOException {
        List<Detection> found;
        try (Model model = Model.load(modelFile);
            Batch batch = Vision.preprocess(picture);
            MSTensor output = model.run(batch.tensor()).get(0)) {
            found = Vision.decode(output, batch.letterboxes()).get(0);
        }
        for (Detection each : found) {
            System.out.printf(Locale.ROOT, "class %d, score %.2f, box %.0f %.0f %.0f %.0f%n",
                each.classId(), each.score(), each.x1(), each.y1(), each.x2(), each.y2());
        }
        try (OutputStream out = Files.newOutputStream(annotated, StandardOpenOption.CREATE_NEW)) {
            ImageIO.write(Vision.draw(picture, found), "png", out);
        }
    }
}
