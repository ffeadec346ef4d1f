package io.cufaultinj.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.LinkedHashMap;
import java.util.Map;

/** The library's control protocol: a JSON request in, a JSON reply out. */
public final class Native {
  private Native() {}

  // Bytes, because JNI's strings are not true UTF-8.
  private static native byte[] call(byte[] request);

  /**
   * Runs one operation, loading the library first if need be.
   *
   * @param op the operation's name
   * @param fields names and values in turn
   * @return the result, in the types of {@link Json}
   * @throws IllegalArgumentException if the library refuses the request
   * @throws IllegalStateException if it cannot carry it out, or cannot be loaded
   */
  public static Object request(String op, Object... fields) {
    Map<String, Object> request = new LinkedHashMap<>();
    request.put("op", op);
    for (int i = 0; i < fields.length; i += 2) {
      request.put((String) fields[i], fields[i + 1]);
    }
    Loader.load();
    Map<String, Object> reply = Json.object(Json.parse(new String(call(Json.write(request).getBytes(UTF_8)), UTF_8)));
    Map<String, Object> error = Json.object(reply.get("error"));
    if (error == null) {
      return reply.get("ok");
    }
    String message = (String) error.get("message");
    throw "invalid".equals(error.get("kind"))
        ? new IllegalArgumentException(message)
        : new IllegalStateException(message);
  }
}
