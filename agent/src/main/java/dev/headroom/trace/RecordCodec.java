package dev.headroom.trace;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.RecordComponent;
import java.util.List;

/** A record as a JSON object. The first component of a {@link Named} record is the key that the object stands under. */
final class RecordCodec extends Codec {
    private final Constructor<?> constructor;
    private final Property[] properties;
    private final Object[] defaults;
    private final int first;

    private record Property(SerializedString name, Field field, Codec codec, boolean sparse) {}

    private RecordCodec(Constructor<?> constructor, Property[] properties, Object[] defaults)
            throws ReflectiveOperationException {
        super(constructor.newInstance(defaults));
        this.constructor = constructor;
        this.properties = properties;
        this.defaults = defaults;
        first = empty instanceof Named ? 1 : 0;
    }

    static RecordCodec create(Class<?> type) {
        RecordComponent[] components = type.getRecordComponents();
        Property[] properties = new Property[components.length];
        Class<?>[] types = new Class<?>[components.length];
        Object[] defaults = new Object[components.length];
        try {
            for (int i = 0; i < components.length; i++) {
                Field field = type.getDeclaredField(components[i].getName());
                field.setAccessible(true);
                Codec codec = of(field.getGenericType());
                properties[i] = new Property(
                        new SerializedString(field.getName()), field, codec, field.isAnnotationPresent(Sparse.class));
                types[i] = field.getType();
                defaults[i] = codec.empty;
            }
            Constructor<?> constructor = type.getDeclaredConstructor(types);
            constructor.setAccessible(true);
            return new RecordCodec(constructor, properties, defaults);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(type.getName(), e);
        }
    }

    @Override
    void write(JsonGenerator json, Object value) throws IOException {
        json.writeStartObject();
        writeFields(json, value);
        json.writeEndObject();
    }

    void writeFields(JsonGenerator json, Object value) throws IOException {
        try {
            for (int i = first; i < properties.length; i++) {
                Property property = properties[i];
                if (property.field.getType() == long.class) {
                    long number = property.field.getLong(value);
                    if (number != 0 || !property.sparse) {
                        json.writeFieldName(property.name);
                        json.writeNumber(number);
                    }
                } else {
                    Object content = property.field.get(value);
                    if (!property.sparse || !isEmpty(content, property.codec)) {
                        json.writeFieldName(property.name);
                        property.codec.write(json, content);
                    }
                }
            }
        } catch (IllegalAccessException e) {
            throw new LinkageError(constructor.getName(), e);
        }
    }

    private static boolean isEmpty(Object content, Codec codec) {
        return content instanceof List<?> list ? list.isEmpty() : content.equals(codec.empty);
    }

    @Override
    Object read(JsonParser json) throws IOException {
        expect(json, json.isExpectedStartObjectToken(), "an object");
        return readFields(json);
    }

    /** Reads up to the end of the current object, and skips the fields that it does not know. */
    Object readFields(JsonParser json) throws IOException {
        Object[] values = defaults.clone();
        if (first == 1) {
            values[0] = json.currentName();
        }
        int next = first;
        for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
            int index = indexOf(name, next);
            if (json.nextToken() == JsonToken.VALUE_NULL || index < 0) {
                json.skipChildren();
            } else {
                values[index] = properties[index].codec.read(json);
                next = index + 1;
            }
        }
        try {
            return constructor.newInstance(values);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(constructor.getName(), e);
        }
    }

    /** Fields mostly come in the order in which they were written, so the search starts at the likeliest. */
    private int indexOf(String name, int likeliest) {
        for (int i = 0; i < properties.length; i++) {
            int index = likeliest + i < properties.length ? likeliest + i : likeliest + i - properties.length;
            if (index >= first && properties[index].name.getValue().equals(name)) {
                return index;
            }
        }
        return -1;
    }
}
