package com.mindspore.internal.capture;

import com.mindspore.internal.capture.ClassFile.Member;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.logging.Logger;
import java.util.regex.Pattern;

/** Watches the levels of the loggers that a function reaches, if its code asks for any. */
final class Levels {
    /** As SLF4J and Log4j name them. */
    private static final String GUARDS = "is(Trace|Debug|Info|Warn|Error|Fatal)Enabled";
    private static final Pattern ASKING = Pattern.compile(".*Logger\\.(isLoggable|is\\w*Enabled\\w*|get\\w*Level)");
    private static final Pattern WATCHED = Pattern.compile("isLoggable\\(.*|" + GUARDS + "\\(\\)Z");
    private static final ClassValue<Method[]> GUARDS_OF = new ClassValue<>() {
        @Override
        protected Method[] computeValue(Class<?> type) {
            return Arrays.stream(type.getMethods()).filter(each -> each.getName().matches(GUARDS)
                && each.getParameterCount() == 0 && !Library.isApplications(each.getDeclaringClass()))
                .toArray(Method[]::new);
        }
    };

    private boolean isAsked;
    private boolean fetchesLoggers;

    /** Notes a call of a library, and returns false if the function now depends on a level that is not watched. */
    boolean canWatch(Member method) {
        boolean asks = ASKING.matcher(method.owner + "." + method.name).matches();
        isAsked |= asks;
        fetchesLoggers |= method.signature.endsWith("Logger;");
        return !(isAsked && fetchesLoggers) && (!asks || WATCHED.matcher(method.signature).matches());
    }

    /** Adds the level of an object that is a logger, and returns false if it cannot be read. */
    boolean addTo(List<Object> values, Object object) {
        if (!isAsked) {
            return true;
        }
        if (object instanceof System.Logger) {
            for (System.Logger.Level level : System.Logger.Level.values()) {
                values.add(((System.Logger) object).isLoggable(level));
            }
        } else if (object instanceof Logger) {
            for (Logger each = (Logger) object; each != null; each = each.getParent()) {
                values.add(each.getLevel());
            }
        }
        try {
            for (Method guard : GUARDS_OF.get(object.getClass())) {
                values.add(guard.invoke(object));
            }
            return true;
        } catch (ReflectiveOperationException | LinkageError e) {
            return false;
        }
    }
}
