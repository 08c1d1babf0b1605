package com.mindspore.text;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;

/** Gives the text that each generated token adds. It is for one thread at a time, and needs no closing. */
public final class TextStream {
    private final Handle handle;

    TextStream(Handle handle) {
        this.handle = handle;
    }

    /**
     * Adds the next token.
     *
     * @param token its id
     * @return the new text, which is empty while a character still lacks some of its tokens
     * @throws com.mindspore.MSTensorException if the id is not in the vocabulary
     */
    public String add(long token) {
        return Bridge.call(Calls.TEXT_ADD, handle, token);
    }

    /**
     * Ends the text.
     *
     * @return what {@link #add} held back, which is U+FFFD if the tokens ended within a character
     */
    public String finish() {
        return Bridge.call(Calls.TEXT_FINISH, handle);
    }
}
