package com.mindspore.internal.capture;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;

/** Where the objects of a class keep their state. */
final class Layout {
    /** The fields that code which is not read may use. */
    final List<Field> wholeFields = new ArrayList<>();
    /** The fields that matter only if the function's code names them. */
    final List<Field> namedFields = new ArrayList<>();
    final boolean isApplications;
    final boolean isHolder;
    final boolean isOpaque;

    /** {@code wrapper} is the class of compiled functions, which hold what their sources hold. */
    Layout(Class<?> type, Class<?> wrapper) {
        isApplications = Library.isApplications(type);
        isHolder = Library.isHolder(type);
        boolean holdsFunctions = Reads.isLambda(type) || wrapper.isAssignableFrom(type);
        boolean isWhole = true;
        try {
            for (Class<?> each = type; each != null; each = each.getSuperclass()) {
                addFields(each, holdsFunctions || Library.isOpen(each) && !isHolder);
            }
        } catch (LinkageError e) { // The class of one of its fields is absent.
            isWhole = false;
        }
        isOpaque = !isWhole || !holdsFunctions && Library.isOpaque(type);
    }

    private void addFields(Class<?> owner, boolean areAllUsed) {
        boolean isOwn = Library.isApplications(owner);
        if (!areAllUsed && !isApplications) {
            return;
        }
        for (Field each : owner.getDeclaredFields()) {
            boolean isInherited = (each.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0;
            if (!Modifier.isStatic(each.getModifiers()) && (areAllUsed || isOwn || isInherited)) {
                (areAllUsed ? wholeFields : namedFields).add(each);
            }
        }
    }
}
