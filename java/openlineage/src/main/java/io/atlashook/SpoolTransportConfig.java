package io.atlashook;

import io.openlineage.client.MergeConfig;
import io.openlineage.client.transports.TransportConfig;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** The keys under OpenLineage's {@code transport}. OpenLineage fills them in through the setters. */
public final class SpoolTransportConfig implements TransportConfig, MergeConfig<SpoolTransportConfig> {
    private String config;
    private Map<String, Object> properties = Collections.emptyMap();

    /** A settings file or its folder. Without one, the file is found as {@link AtlasHook#open()} finds it. */
    public void setConfig(String config) {
        this.config = config;
    }

    /** Settings that win over the file. */
    public void setProperties(Map<String, Object> properties) {
        this.properties = new LinkedHashMap<>();
        if (properties != null) {
            addProperties("", properties);
        }
    }

    /** Flink splits a key at its dots into nested maps, and YAML may be written so too. */
    private void addProperties(String prefix, Map<?, ?> given) {
        given.forEach((key, value) -> {
            if (value instanceof Map) {
                addProperties(prefix + key + ".", (Map<?, ?>) value);
            } else {
                properties.put(prefix + key, value);
            }
        });
    }

    // These two are not getters, so that OpenLineage's debug output cannot show a password among the settings.
    String file() {
        return config;
    }

    Map<String, Object> settings() {
        return properties;
    }

    /** An engine's own keys are added to those of {@code openlineage.yml}, and win over them. */
    @Override
    public SpoolTransportConfig mergeWithNonNull(SpoolTransportConfig overrides) {
        SpoolTransportConfig merged = new SpoolTransportConfig();
        merged.config = overrides.config != null ? overrides.config : config;
        merged.properties = new LinkedHashMap<>(properties);
        merged.properties.putAll(overrides.properties);
        return merged;
    }
}
