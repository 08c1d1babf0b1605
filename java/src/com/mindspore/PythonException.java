package com.mindspore;

/**
 * An exception of Python's. It is thrown when Python code fails in a way that no other {@link MSTensorException}
 * describes, and it is the cause of each of those that began in Python. Its stack trace starts with Python's frames.
 */
public class PythonException extends MSTensorException {
    private static final long serialVersionUID = 1L;

    /** The name of Python's class. */
    private final String pythonType;
    /** What Python would print. */
    private final String pythonTraceback;

    /**
     * Makes an exception.
     *
     * @param message what went wrong
     * @param pythonType the name of Python's class
     * @param pythonTraceback what Python would print
     */
    public PythonException(String message, String pythonType, String pythonTraceback) {
        super(message);
        this.pythonType = pythonType;
        this.pythonTraceback = pythonTraceback;
    }

    /**
     * Names the exception's class.
     *
     * @return a name such as {@code KeyError}, or {@code json.decoder.JSONDecodeError} for one that is not built in
     */
    public String getPythonType() {
        return pythonType;
    }

    /**
     * Gives the traceback.
     *
     * @return the text that Python would print, with its chained exceptions
     */
    public String getPythonTraceback() {
        return pythonTraceback;
    }
}
