package io.cufaultinj;

import io.cufaultinj.internal.Json;

/** The counts of one rule, at the moment they were read. */
public final class RuleCount extends JsonValue {
  private static final long serialVersionUID = 1L;

  RuleCount(Object parsed) {
    super(parsed);
  }

  /** Reads what {@link #toJson()} wrote. */
  public static RuleCount fromJson(String json) {
    return new RuleCount(Json.parse(json));
  }

  /** Returns the rule's name. */
  public String name() {
    return (String) field("name");
  }

  /** Returns a number that tells this setting of the name from earlier and later ones. */
  public long id() {
    return (Long) field("id");
  }

  /** Returns how many calls passed the rule's filters, whether or not it fired. */
  public long matched() {
    return (Long) field("matched");
  }

  /** Returns how many faults the rule injected. */
  public long injected() {
    return (Long) field("injected");
  }

  /** Returns whether the rule is still in force. */
  public boolean active() {
    return (Boolean) field("active");
  }

  /** Returns false if the rule has {@code mayNotFire} or a {@code percent} of 0. */
  public boolean mustFire() {
    return (Boolean) field("mustFire");
  }
}
