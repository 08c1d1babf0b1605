package com.mindspore;

/** A keyword argument for {@link PythonFunction#invoke} or a {@link PythonObject}. It goes among the others. */
public final class Keyword {
    final String name;
    final Object value;

    private Keyword(String name, Object value) {
        this.name = name;
        this.value = value;
    }

    /**
     * Makes what Python writes as {@code name=value}.
     *
     * @param name the Python name to import
     * @param value the argument
     * @return the argument
     */
    public static Keyword of(String name, Object value) {
        return new Keyword(Arguments.required(name, "a keyword's name"), value);
    }

    @Override
    public String toString() {
        return name + "=" + value;
    }
}
