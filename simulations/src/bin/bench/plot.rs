//! CPU time against the number of memories, on logarithmic axes.

use std::path::Path;

use plotters::prelude::*;

use crate::sizes::Measured;

const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

pub fn draw(file: &Path, measured: &Measured) {
    let page = SVGBackend::new(file, (760, 480)).into_drawing_area();
    page.fill(&WHITE).unwrap();
    let sizes = measured[0].0 as f64..measured[measured.len() - 1].0 as f64;
    let mut chart = ChartBuilder::on(&page);
    chart.margin(16).margin_right(40).x_label_area_size(44).y_label_area_size(70);
    let mut chart =
        chart.build_cartesian_2d(sizes.log_scale(), (0.001..100.0).log_scale()).unwrap();
    let font = ("sans-serif", 16);
    let plain = |number: &f64| number.to_string();
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(font)
        .x_desc("memories")
        .y_desc("CPU seconds")
        .x_label_formatter(&plain)
        .y_label_formatter(&plain)
        .draw()
        .unwrap();
    for (index, ((work, _), colour)) in measured[0].1.iter().zip(COLOURS).enumerate() {
        let points =
            measured.iter().map(|(size, costs)| (*size as f64, costs[index].1.cpu.as_secs_f64()));
        let line = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(points, line).point_size(3))
            .unwrap()
            .label(work.replace('`', ""))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(font)
        .background_style(WHITE)
        .draw()
        .unwrap();
    page.present().unwrap();
}
