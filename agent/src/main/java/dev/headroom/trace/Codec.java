package dev.headroom.trace;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.lang.reflect.Array;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * Maps a record, and the numbers, text, enums, lists and maps in it, to JSON. A data-binding library would box every
 * number that it writes, and the agent cannot afford that garbage on each step.
 */
abstract class Codec {
    private static final Map<Type, Codec> KNOWN = new HashMap<>();

    /** What a missing field reads as. */
    final Object empty;

    Codec(Object empty) {
        this.empty = empty;
    }

    abstract void write(JsonGenerator json, Object value) throws IOException;

    /** Reads the value that starts at the current token. */
    abstract Object read(JsonParser json) throws IOException;

    /** An enum has a constant that this version does not know, so the record is for a later one. */
    static final class UnknownConstant extends IOException {
        private static final long serialVersionUID = 1;
    }

    static synchronized Codec of(Type type) {
        Codec codec = KNOWN.get(type);
        if (codec == null) {
            codec = create(type);
            KNOWN.put(type, codec);
        }
        return codec;
    }

    private static Codec create(Type type) {
        if (type instanceof ParameterizedType generic) {
            Type[] arguments = generic.getActualTypeArguments();
            Type element = arguments[arguments.length - 1];
            if (generic.getRawType() == Map.class) {
                return new MapCodec(of(element));
            }
            return element instanceof Class<?> named && Named.class.isAssignableFrom(named)
                    ? new NamedListCodec((RecordCodec) of(element))
                    : new ListCodec(of(element));
        }
        Class<?> plain = (Class<?>) type;
        if (plain.isRecord()) {
            return RecordCodec.create(plain);
        }
        return plain.isEnum()
                ? new EnumCodec(plain.getEnumConstants())
                : new ScalarCodec(plain == Long.class ? long.class : plain);
    }

    /** {@code CheckpointEnd} becomes {@code checkpoint-end}. */
    static String typeName(Class<?> type) {
        return type.getSimpleName().replaceAll("(?<=.)(?=[A-Z])", "-").toLowerCase(Locale.ROOT);
    }

    static void expect(JsonParser json, boolean found, String wanted) throws IOException {
        if (!found) {
            throw new JsonParseException(json, "'" + json.currentName() + "' is not " + wanted);
        }
    }

    private static final class ScalarCodec extends Codec {
        private final Class<?> type;

        ScalarCodec(Class<?> type) {
            super(type == String.class ? "" : Array.get(Array.newInstance(type, 1), 0));
            this.type = type;
        }

        @Override
        void write(JsonGenerator json, Object value) throws IOException {
            json.writeObject(value);
        }

        @Override
        Object read(JsonParser json) throws IOException {
            JsonToken token = json.currentToken();
            if (type == String.class) {
                expect(json, token == JsonToken.VALUE_STRING, "text");
                return json.getText();
            }
            if (type == boolean.class) {
                expect(json, token.isBoolean(), "true or false");
                return json.getBooleanValue();
            }
            expect(json, token.isNumeric(), "a number");
            return type == int.class ? (Object) json.getIntValue() : (Object) json.getLongValue();
        }
    }

    private static final class EnumCodec extends Codec {
        private final Object[] constants;
        private final List<String> names = new ArrayList<>();

        EnumCodec(Object[] constants) {
            super(constants[0]);
            this.constants = constants;
            for (Object constant : constants) {
                names.add(((Enum<?>) constant).name().toLowerCase(Locale.ROOT));
            }
        }

        @Override
        void write(JsonGenerator json, Object value) throws IOException {
            json.writeString(names.get(((Enum<?>) value).ordinal()));
        }

        @Override
        Object read(JsonParser json) throws IOException {
            expect(json, json.currentToken() == JsonToken.VALUE_STRING, "text");
            int index = names.indexOf(json.getText());
            if (index < 0) {
                throw new UnknownConstant();
            }
            return constants[index];
        }
    }

    private static final class ListCodec extends Codec {
        private final Codec element;

        ListCodec(Codec element) {
            super(List.of());
            this.element = element;
        }

        @Override
        void write(JsonGenerator json, Object value) throws IOException {
            List<?> list = (List<?>) value;
            json.writeStartArray();
            for (int i = 0; i < list.size(); i++) {
                element.write(json, list.get(i));
            }
            json.writeEndArray();
        }

        @Override
        Object read(JsonParser json) throws IOException {
            expect(json, json.isExpectedStartArrayToken(), "a list");
            List<Object> list = new ArrayList<>();
            while (json.nextToken() != JsonToken.END_ARRAY) {
                list.add(element.read(json));
            }
            return List.copyOf(list);
        }
    }

    private static final class NamedListCodec extends Codec {
        private final RecordCodec element;

        NamedListCodec(RecordCodec element) {
            super(List.of());
            this.element = element;
        }

        @Override
        void write(JsonGenerator json, Object value) throws IOException {
            List<?> list = (List<?>) value;
            json.writeStartObject();
            for (int i = 0; i < list.size(); i++) {
                json.writeFieldName(((Named) list.get(i)).name());
                element.write(json, list.get(i));
            }
            json.writeEndObject();
        }

        @Override
        Object read(JsonParser json) throws IOException {
            expect(json, json.isExpectedStartObjectToken(), "an object");
            List<Object> list = new ArrayList<>(2);
            while (json.nextFieldName() != null) {
                json.nextToken();
                list.add(element.read(json));
            }
            return List.copyOf(list);
        }
    }

    private static final class MapCodec extends Codec {
        private final Codec values;

        MapCodec(Codec values) {
            super(Map.of());
            this.values = values;
        }

        @Override
        void write(JsonGenerator json, Object value) throws IOException {
            json.writeStartObject();
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                json.writeFieldName((String) entry.getKey());
                values.write(json, entry.getValue());
            }
            json.writeEndObject();
        }

        @Override
        Object read(JsonParser json) throws IOException {
            expect(json, json.isExpectedStartObjectToken(), "an object");
            Map<String, Object> map = new LinkedHashMap<>();
            for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
                json.nextToken();
                map.put(key, values.read(json));
            }
            return Collections.unmodifiableMap(map);
        }
    }
}
