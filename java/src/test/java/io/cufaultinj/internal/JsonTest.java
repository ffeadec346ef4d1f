package io.cufaultinj.internal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JsonTest {
  @Test
  void writesWhatItRead() {
    String text = "{\"a\":[1,-2,0.5,1.0E-9,true,false,null,[],{}],\"\\\"\\\\\\u0000\\u000a\\u001fé\":\"\"}";
    assertEquals(text, Json.write(Json.parse(text)));
  }

  @Test
  void readsEscapesSpaceAndUnsignedNumbers() {
    assertEquals(Arrays.asList("a/\b\f\n\r\t😀z", -1L),
        Json.parse(" [ \"a\\/\\b\\f\\n\\r\\t\\ud83d\\ude00z\" ,\n18446744073709551615 ] "));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "{", "[1,", "[1 2]", "\"open", "\"\\x\"", "\"\\u12\"", "{1:2}", "{\"a\"}", "nul", "1 1"})
  void refusesWhatIsNoJson(String text) {
    assertThrows(IllegalArgumentException.class, () -> Json.parse(text));
  }
}
