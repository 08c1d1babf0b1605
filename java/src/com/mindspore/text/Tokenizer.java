package com.mindspore.text;

import static com.mindspore.internal.Checks.required;

import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.Model;
import com.mindspore.ModelFileException;
import com.mindspore.TensorArgumentException;
import com.mindspore.TensorStateException;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * A model's tokenizer, from the {@code tokenizer.json} that Hugging Face publishes with it. Threads may share it. It
 * needs {@code mstensor-runtime-full}, or a Python with the {@code text} extra.
 *
 * <pre>
 * Tokenizer tokenizer = Tokenizer.load(Path.of("tokenizer.json"), model);
 * Map&lt;String, MSTensor&gt; outputs = model.run(tokenizer.encode(List.of("A first text", "Another"), 256));
 * </pre>
 */
public final class Tokenizer implements AutoCloseable {
    private final Handle handle;

    private Tokenizer(Handle handle) {
        this.handle = handle;
    }

    /**
     * Opens a tokenizer that gives {@code input_ids}, {@code attention_mask} and, for BERT's family,
     * {@code token_type_ids}.
     *
     * @param path a {@code tokenizer.json} or its folder, in a jar or any other file system
     * @return the tokenizer
     * @throws ModelFileException if the file is missing or holds no tokenizer
     */
    public static Tokenizer load(Path path) {
        return open(path, null, List.of());
    }

    /**
     * Opens a tokenizer that gives just the inputs that a model has, with their types and any fixed length.
     *
     * @param path a {@code tokenizer.json} or its folder, in a jar or any other file system
     * @param model a model that has {@code input_ids}
     * @return the tokenizer
     * @throws ModelFileException if the file is missing or holds no tokenizer
     * @throws TensorArgumentException if the model takes no ids
     */
    public static Tokenizer load(Path path, Model model) {
        Map<String, int[]> shapes = required(model, "a model").getInputShapes();
        List<MSTensor> inputs = model.getInputs();
        try {
            return open(path, shapes, inputs);
        } finally {
            inputs.forEach(MSTensor::free);
        }
    }

    /**
     * Encodes whole texts, and pads them to the longest.
     *
     * @param texts one or more
     * @return tensors of shape (texts, tokens), by the names of a model's inputs
     * @throws MSTensorException if there is no text, or one is null or longer than the model's fixed length
     */
    public Map<String, MSTensor> encode(List<String> texts) {
        return Bridge.callInterruptibly(Calls.TEXT_ENCODE, live(), required(texts, "texts"), null);
    }

    /**
     * Encodes texts, cuts them to a length, and pads them to the longest.
     *
     * @param texts one or more
     * @param maxLength the most tokens of a text, special ones included
     * @return tensors of shape (texts, tokens), by the names of a model's inputs
     * @throws MSTensorException if there is no text or one is null, or if the length leaves no room for a token
     */
    public Map<String, MSTensor> encode(List<String> texts, int maxLength) {
        return Bridge.callInterruptibly(Calls.TEXT_ENCODE, live(), required(texts, "texts"), maxLength);
    }

    /**
     * Encodes pairs of texts, as a reranker or a model that answers questions takes them.
     *
     * @param first the first text of each pair
     * @param second the second text of each pair
     * @param maxLength the most tokens of a pair, whose longer text is cut first
     * @return tensors of shape (pairs, tokens), by the names of a model's inputs
     * @throws MSTensorException if the lists are empty, differ in length or hold null
     */
    public Map<String, MSTensor> encodePairs(List<String> first, List<String> second, int maxLength) {
        if (required(first, "texts").size() != required(second, "texts").size()) {
            throw new TensorArgumentException("expected " + first.size() + " second texts, got " + second.size());
        }
        List<List<String>> pairs = new ArrayList<>();
        for (int i = 0; i < first.size(); i++) {
            pairs.add(Arrays.asList(first.get(i), second.get(i)));
        }
        return Bridge.callInterruptibly(Calls.TEXT_ENCODE, live(), pairs, maxLength);
    }

    /**
     * Decodes one text.
     *
     * @param ids its tokens
     * @return the text, without special tokens
     * @throws MSTensorException if an id is not in the vocabulary
     */
    public String decode(long... ids) {
        return Bridge.<List<String>>call(Calls.TEXT_DECODE, live(), required(ids, "ids")).get(0);
    }

    /**
     * Decodes a batch.
     *
     * @param ids integers of shape (texts, tokens), or one row of them
     * @return a text for each row, without special tokens
     * @throws MSTensorException if the tensor has another rank or type, or an id is not in the vocabulary
     */
    public List<String> decode(MSTensor ids) {
        return Bridge.call(Calls.TEXT_DECODE, live(), required(ids, "ids"));
    }

    /**
     * Starts to decode generated tokens one at a time.
     *
     * @param prompt the ids that come before them, whose own text is left out
     * @return a decoder for the tokens that follow
     * @throws MSTensorException if an id is not in the vocabulary
     */
    public TextStream stream(long... prompt) {
        return new TextStream(Bridge.call(Calls.TEXT_STREAM, live(), required(prompt, "ids")));
    }

    /**
     * Looks up one token, such as the one that ends a text.
     *
     * @param token as the vocabulary spells it
     * @return its id
     * @throws MSTensorException if the vocabulary has no such token
     */
    public long tokenId(String token) {
        return Bridge.<Long>call(Calls.TEXT_TOKEN_ID, live(), token);
    }

    /** Releases the vocabulary. The tensors and streams that it gave live on. Closing again does nothing. */
    @Override
    public void close() {
        handle.release();
    }

    private Handle live() {
        if (!handle.isOpen()) {
            throw new TensorStateException("expected an open Tokenizer, got a closed one");
        }
        return handle;
    }

    private static Tokenizer open(Path path, Map<String, int[]> shapes, List<MSTensor> inputs) {
        if (required(path, "a path").getFileSystem() == FileSystems.getDefault()) {
            return new Tokenizer(
                Bridge.call(Calls.TEXT_LOAD, path.toAbsolutePath().toString(), null, null, shapes, inputs));
        }
        Path file = Files.isDirectory(path) ? path.resolve("tokenizer.json") : path;
        Path config = file.resolveSibling("tokenizer_config.json");
        try {
            return new Tokenizer(Bridge.call(Calls.TEXT_LOAD, file.toUri().toString(), Files.readAllBytes(file),
                Files.exists(config) ? Files.readAllBytes(config) : null, shapes, inputs));
        } catch (IOException e) {
            throw new ModelFileException("expected a tokenizer in " + file.toUri() + ", got: " + e);
        }
    }
}
