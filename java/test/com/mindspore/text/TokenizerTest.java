package com.mindspore.text;

import static com.mindspore.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.mindspore.MSTensor;
import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TokenizerTest {
    private static final String WORDS = ("{'version': '1.0', 'added_tokens': [{'id': 0, 'content': '[PAD]', "
        + "'special': true, 'single_word': false, 'lstrip': false, 'rstrip': false, 'normalized': false}], "
        + "'pre_tokenizer': {'type': 'BertPreTokenizer'}, "
        + "'decoder': {'type': 'WordPiece', 'prefix': '##', 'cleanup': true}, "
        + "'model': {'type': 'WordPiece', 'unk_token': '?', 'continuing_subword_prefix': '##', "
        + "'max_input_chars_per_word': 100, 'vocab': {'[PAD]': 0, '?': 1, 'green': 2, '🍵': 3, '##s': 4}}}")
        .replace('\'', '"');

    @Test
    void encodesAndDecodes(@TempDir Path folder) throws IOException {
        try (Tokenizer tokenizer = Tokenizer.load(Files.writeString(folder.resolve("tokenizer.json"), WORDS))) {
            Map<String, MSTensor> inputs = tokenizer.encode(List.of("greens 🍵", "🍵"));
            assertArrayEquals(new long[] {2, 4, 3, 3, 0, 0}, inputs.get("input_ids").getLongData());
            assertArrayEquals(new long[] {1, 1, 1, 1, 0, 0}, inputs.get("attention_mask").getLongData());
            assertEquals(List.of("greens 🍵", "🍵"), tokenizer.decode(inputs.get("input_ids")));
            assertArrayEquals(new long[] {2}, tokenizer.encode(List.of("greens"), 1).get("input_ids").getLongData());
            assertArrayEquals(new long[] {2, 3},
                tokenizer.encodePairs(List.of("greens"), List.of("🍵"), 2).get("input_ids").getLongData());
            assertEquals("green 🍵", tokenizer.decode(2, tokenizer.tokenId("🍵")));
            TextStream text = tokenizer.stream(2);
            assertEquals(List.of("s", " 🍵", ""), List.of(text.add(4), text.add(3), text.finish()));
        }
    }

    @Test
    void readsBothFilesFromAJar(@TempDir Path folder) throws IOException {
        URI address = URI.create("jar:" + folder.resolve("model.jar").toUri());
        try (FileSystem jar = FileSystems.newFileSystem(address, Map.of("create", "true"))) {
            Files.writeString(jar.getPath("tokenizer.json"), WORDS);
            Files.writeString(jar.getPath("tokenizer_config.json"), "{\"padding_side\": \"left\"}");
            try (Tokenizer tokenizer = Tokenizer.load(jar.getPath("/"))) {
                assertArrayEquals(new long[] {2, 4, 0, 3},
                    tokenizer.encode(List.of("greens", "🍵")).get("input_ids").getLongData());
            }
            assertRefused(() -> Tokenizer.load(jar.getPath("absent.json")), "absent.json");
        }
    }

    @Test
    void refusals(@TempDir Path folder) throws IOException {
        assertRefused(() -> Tokenizer.load(folder), "tokenizer.json");
        Tokenizer tokenizer = Tokenizer.load(Files.writeString(folder.resolve("tokenizer.json"), WORDS));
        assertRefused(() -> tokenizer.encode(Arrays.asList("green", null)), "item 1");
        assertRefused(() -> tokenizer.encode(List.of("🍵".substring(0, 1))), "surrogate");
        assertRefused(() -> tokenizer.decode(5), "0 to 4", "got 5");
        tokenizer.close();
        assertRefused(() -> tokenizer.decode(2), "closed");
    }
}
