package io.cufaultinj;

import io.cufaultinj.internal.Json;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;

/** An immutable JSON object, on which a subclass puts types. Serializable, so that a Spark closure may hold one. */
abstract class JsonValue implements Serializable {
  private static final long serialVersionUID = 1L;

  private final LinkedHashMap<String, Object> fields;

  JsonValue(Object parsed) {
    fields = new LinkedHashMap<>(Json.object(parsed));
  }

  final Object field(String key) {
    return fields.get(key);
  }

  final Map<String, Object> copyWith(String key, Object value) {
    Map<String, Object> copy = new LinkedHashMap<>(fields);
    copy.put(key, value);
    return copy;
  }

  final <T> Optional<T> optional(Class<T> type, String... path) {
    Optional<Object> value = Optional.of(fields);
    for (String key : path) {
      value = value.map(object -> Json.object(object).get(key));
    }
    return value.map(type::cast);
  }

  final Optional<Integer> optionalInt(String... path) {
    return optional(Long.class, path).map(Long::intValue);
  }

  /** Returns this as one line of JSON. */
  public String toJson() {
    return Json.write(fields);
  }

  @Override
  public String toString() {
    return toJson();
  }

  @Override
  public boolean equals(Object other) {
    return other != null && other.getClass() == getClass() && fields.equals(((JsonValue) other).fields);
  }

  @Override
  public int hashCode() {
    return fields.hashCode();
  }
}
