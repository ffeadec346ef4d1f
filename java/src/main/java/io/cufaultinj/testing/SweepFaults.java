package io.cufaultinj.testing;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Makes a JUnit 5 test the body of a {@link FaultSweep}. On a class, it does so for each test.
 *
 * <pre>
 * &#64;SweepFaults
 * void survivesAnyFailedAllocation() {
 *   assertEquals(expected, query());
 * }
 * </pre>
 *
 * <p>Every run has the {@code BeforeEach} and {@code AfterEach} methods around it, without faults, and all runs share
 * one instance. The sweep is isolated unless it only fails allocations.
 */
@Documented
@Inherited
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE, ElementType.ANNOTATION_TYPE})
@Test
@ExtendWith({FaultInjectorExtension.class, JUnitSweep.class})
public @interface SweepFaults {
  /** The calls to fail. The default is {@code @poolAlloc}, {@code @alloc} and {@code @hostAlloc}. */
  String[] value() default {};

  /** A template as JSON, in place of {@link #value}. */
  String rule() default "";

  /** See {@link FaultSweep#allow}. */
  Class<? extends Throwable>[] allow() default Throwable.class;

  /** See {@link FaultSweep#expect}. */
  Verdict[] expect() default {Verdict.REPORTED, Verdict.RECOVERED};

  /** Isolates a sweep of allocations too. */
  boolean isolated() default false;

  /** See {@link FaultSweep#baseline(String)}. */
  String baseline() default "";

  /** See {@link FaultSweep#everyCall}. */
  boolean everyCall() default false;

  /** See {@link FaultSweep#timeout}. */
  double timeoutSeconds() default 0;

  /** See {@link FaultSweep#maxExceptions}. */
  int maxExceptions() default 0;

  /** See {@link FaultSweep#only}. */
  String only() default "";
}
