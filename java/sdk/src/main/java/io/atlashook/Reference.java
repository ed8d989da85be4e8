package io.atlashook;

/**
 * An entity that exists already. As an input or an output it is only linked to, where an {@link Item} is written. It
 * takes no attributes or classifications.
 */
public final class Reference extends Builder<Reference> {
    /** The name is whole, as in {@code sales.orders@primary}. */
    public Reference(String typeName, String qualifiedName) {
        super("builder", "reference", "type_name", typeName, "qualified_name", qualifiedName);
    }
}
