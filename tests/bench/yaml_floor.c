/* The least that any validator on libyaml must do: count the parser's events in each file. */
#include <stdio.h>
#include <yaml.h>

static long count_events(FILE *file)
{
    yaml_parser_t parser;
    yaml_event_t event;
    long count = 0;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_file(&parser, file);
    for (int ended = 0; !ended; count++) {
        if (!yaml_parser_parse(&parser, &event)) {
            count = -1;
            break;
        }
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return count;
}

int main(int argc, char **argv)
{
    long total = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        long count = file ? count_events(file) : -1;
        if (!file || fclose(file) != 0 || count < 0) {
            fprintf(stderr, "cannot parse %s\n", argv[i]);
            return 1;
        }
        total += count;
    }
    printf("%ld events\n", total);
    return 0;
}
