package io.cufaultinj.testing;

import io.cufaultinj.FaultRule;
import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.TestTemplate;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor.Invocation;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;

/** Sweeps a JUnit 5 test that {@link SweepFaults} or the property asks for. */
final class JUnitSweep implements ExecutionCondition {
  /** {@link SweepFaults} makes its method a plain test, also one that is a parameterised test or a factory. */
  @Override
  public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
    Optional<Method> method = context.getTestMethod();
    boolean isTwin = context.getUniqueId().matches(".*/\\[method:[^/]*")
        && (AnnotationSupport.isAnnotated(method, TestTemplate.class)
            || AnnotationSupport.isAnnotated(method, TestFactory.class));
    return isTwin ? ConditionEvaluationResult.disabled("it is swept in each of its invocations")
        : ConditionEvaluationResult.enabled(null);
  }

  static void method(Invocation<Void> test, ReflectiveInvocationContext<Method> call, ExtensionContext context)
      throws Throwable {
    FaultSweep.Body body = () ->
        ReflectionSupport.invokeMethod(call.getExecutable(), call.getTarget().get(), call.getArguments().toArray());
    // JUnit has set the test up, and will tear it down. In between, each run gets its own turn.
    AtomicBoolean hasRun = new AtomicBoolean();
    FaultSweep.Body setUp = () -> {
      if (!hasRun.getAndSet(true)) {
        each(AfterEach.class, context);
      }
      each(BeforeEach.class, context);
    };
    Throwable failure = null;
    try {
      run(test, context, FaultSweep.create().setUp(setUp).tearDown(() -> each(AfterEach.class, context)), body);
    } catch (Throwable thrown) {
      failure = thrown;
    }
    try {
      if (hasRun.get()) {
        each(BeforeEach.class, context);
      }
    } catch (Throwable thrown) {
      failure = failure == null ? thrown : failure;
    }
    if (failure != null) {
      throw failure;
    }
  }

  /** The sweep's set-up and tear-down are those of {@code around}. */
  static void run(Invocation<Void> test, ExtensionContext context, FaultSweep around, FaultSweep.Body body)
      throws Throwable {
    SweepKit.Trial trial = SweepKit.between(around, SweepKit.valueless(body));
    SweepFaults asked = annotation(context);
    if (asked != null) {
      test.skip();
      boolean isPlain = asked.value().length == 0 && asked.rule().isEmpty();
      String before = "@SweepFaults(" + (isPlain ? "" : "..., ") + "only = \"";
      SweepKit.run(SweepKit.isolatedIfNeedBe(sweep(asked), ChildJvm.create()), before, "\")", trial);
      return;
    }
    boolean isWatched = SweepKit.watch();
    boolean isWanted;
    try {
      test.proceed();
    } finally {
      isWanted = isWatched && SweepKit.stopWatching();
    }
    if (isWanted) {
      SweepKit.runForProperty(ChildJvm.create(), trial);
    }
  }

  private static SweepFaults annotation(ExtensionContext context) {
    return AnnotationSupport.findAnnotation(context.getElement(), SweepFaults.class)
        .orElseGet(() -> context.getParent().map(JUnitSweep::annotation).orElse(null));
  }

  private static FaultSweep sweep(SweepFaults asked) {
    boolean hasCalls = asked.value().length > 0;
    if (hasCalls && !asked.rule().isEmpty()) {
      throw new IllegalArgumentException("give @SweepFaults calls or a rule, not both");
    }
    FaultSweep sweep = hasCalls ? FaultSweep.of(FaultRule.on(asked.value()))
        : asked.rule().isEmpty() ? FaultSweep.create() : FaultSweep.of(FaultRule.fromJson(asked.rule()));
    boolean hasList = !Arrays.equals(asked.allow(), new Class<?>[] {Throwable.class});
    sweep = (hasList ? sweep.allow(asked.allow()) : sweep).expect(asked.expect());
    sweep = asked.isolated() ? sweep.isolated() : sweep;
    sweep = asked.everyCall() ? sweep.everyCall() : sweep;
    sweep = asked.baseline().isEmpty() ? sweep : sweep.baseline(asked.baseline());
    sweep = asked.timeoutSeconds() == 0 ? sweep : sweep.set("timeout", asked.timeoutSeconds(), "");
    sweep = asked.maxExceptions() == 0 ? sweep : sweep.maxExceptions(asked.maxExceptions());
    return asked.only().isEmpty() ? sweep : sweep.only(asked.only());
  }

  /** Calls the methods that have this annotation, in JUnit's order. */
  private static void each(Class<? extends Annotation> kind, ExtensionContext context) {
    List<Object> instances = new ArrayList<>(context.getRequiredTestInstances().getAllInstances());
    boolean isAfter = kind == AfterEach.class;
    if (isAfter) {
      Collections.reverse(instances);
    }
    HierarchyTraversalMode order = isAfter ? HierarchyTraversalMode.BOTTOM_UP : HierarchyTraversalMode.TOP_DOWN;
    for (Object instance : instances) {
      for (Method method : AnnotationSupport.findAnnotatedMethods(instance.getClass(), kind, order)) {
        context.getExecutableInvoker().invoke(method, instance);
      }
    }
  }
}
